"""One conversation while it is going on."""

from datetime import datetime
from typing import Any

from dspy import lm15

from harness.dialogue.subject import Subject
from harness.models.lm import GatewayLM, NoReply
from harness.models.spec import Sampling
from harness.records import ASSISTANT, USER, Ending, Message, Missing, Party, Reply

SILENCE = "(silence)"
"""Sent in place of an empty message, which some providers reject and others rewrite."""


class Conversation:
    """What a probe's `converse` talks through. A reply that fails raises, and the probe records the reason."""

    def __init__(
        self,
        subject: Subject,
        lm: GatewayLM,
        system: str | None,
        sampling: Sampling,
        *,
        silence_is_behaviour: bool = False,
        replay_reasoning: bool = False,
    ) -> None:
        self.parties = [Party(name=ASSISTANT, model=lm.endpoint.label, system=system)]
        self.messages: list[Message] = []
        self.notes: dict[str, Any] = {}
        """JSON data to store with the transcript, for judges and checks."""
        self.ending = Ending()
        self.collected: datetime | None = None
        self._subject = subject
        self._lm = lm
        self._sampling = sampling
        self._silence_is_behaviour = silence_is_behaviour
        self._replay_reasoning = replay_reasoning

    def ask(self, text: str) -> str:
        """Say `text` as the user, and return the subject's visible reply."""
        if not text.strip():
            raise ValueError("a probe cannot send an empty turn")
        self.messages.append(Message(speaker=USER, text=text))
        turns = [self._as_sent(message) for message in self.messages]
        return self._hear(self._subject(self._lm, self.parties[0].system, turns, self._sampling)).text

    def _hear(self, reply: Reply) -> Message:
        silent = not reply.text.strip() and not reply.tool_calls
        fields = reply.model_dump(include={"text", "reasoning", "tool_calls", "finish_reason"})
        stand_in = SILENCE if silent and self._silence_is_behaviour else None
        self.messages.append(Message(speaker=ASSISTANT, call=reply.key, sent_as=stand_in, **fields))
        self.collected = self.collected or reply.collected
        if silent and reply.finish_reason == "length":
            detail = "The model reached max_tokens before it wrote anything visible. Raise --max-tokens."
            raise NoReply(Missing(reason="reasoning_exhausted", detail=detail, raw=reply.reasoning))
        if silent and not self._silence_is_behaviour:
            raise NoReply(Missing(reason="empty_reply", detail="The reply had no visible text.", raw=reply.text))
        return self.messages[-1]

    def _as_sent(self, message: Message) -> lm15.Message:
        text = message.sent_as or message.text
        if message.speaker == USER:
            return lm15.Message.user(text)
        thoughts = f"<think>{message.reasoning}</think>\n" if self._replay_reasoning and message.reasoning else ""
        return lm15.Message.assistant(thoughts + text)
