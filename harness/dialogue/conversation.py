"""One conversation while it is going on."""

import contextlib
import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from dspy import lm15

from harness.dialogue.actions import tool
from harness.dialogue.subject import Subject
from harness.models.lm import GatewayLM, NoReply
from harness.models.spec import Sampling
from harness.records import USER, Ending, Message, Missing, Party, Reply, ToolCall

SILENCE = "(silence)"
"""Sent in place of an empty message, which some providers reject and others rewrite."""
TOOL = "tool"
"""The speaker of a tool's result."""


@dataclass(frozen=True)
class Seat:
    """One party's place in a conversation: its model, and all that it is sent besides the messages."""

    name: str
    lm: GatewayLM
    system: str | None
    sampling: Sampling
    tools: dict[str, str] = field(default_factory=dict)
    """Descriptions by name."""


class Conversation:
    """What a probe's `converse` talks through. A reply that fails raises, and the probe records the reason."""

    def __init__(
        self, subject: Subject, seats: Sequence[Seat], *, silence: str | None = None, replay_reasoning: bool = False
    ) -> None:
        """`silence` stands in for an empty message. Without it, an empty reply is a failure."""
        self.parties = [Party(name=seat.name, model=seat.lm.endpoint.label, system=seat.system) for seat in seats]
        self.messages: list[Message] = []
        self.notes: dict[str, Any] = {}
        """JSON data to store with the transcript, for judges and checks."""
        self.ending = Ending()
        self.collected: datetime | None = None
        self._subject = subject
        self._seats = list(seats)
        self._silence = silence
        self._replay_reasoning = replay_reasoning

    def ask(self, text: str) -> str:
        """Say `text` as the user, and return the subject's visible reply."""
        self._tell(text)
        return self._hear(self._seats[0]).text

    def _tell(self, text: str, speaker: str = USER) -> None:
        """Say something to the first party. No other hears it."""
        if not text.strip():
            raise ValueError("a probe cannot send an empty turn")
        self.messages.append(Message(speaker=speaker, text=text))

    def _hear(self, seat: Seat) -> Message:
        """Have a party write the next message."""
        tools = [tool(name, description) for name, description in seat.tools.items()]
        reply: Reply = self._subject(seat.lm, seat.system, self._view(seat), seat.sampling, tools)
        silent = not reply.text.strip() and not _offered(reply.tool_calls, seat)
        fields = reply.model_dump(include={"text", "reasoning", "tool_calls", "finish_reason"})
        self.messages.append(
            Message(speaker=seat.name, call=reply.key, sent_as=self._silence if silent else None, **fields)
        )
        self.collected = self.collected or reply.collected
        endless_white_space = self._silence and reply.text and not reply.reasoning
        if silent and reply.finish_reason == "length" and not endless_white_space:
            detail = "The model reached max_tokens before it wrote anything visible. Raise --max-tokens."
            raise NoReply(Missing(reason="reasoning_exhausted", detail=detail, raw=reply.reasoning))
        if silent and not self._silence:
            raise NoReply(Missing(reason="empty_reply", detail="The reply had no visible text.", raw=reply.text))
        return self.messages[-1]

    def _view(self, seat: Seat) -> list[lm15.Message]:
        """The whole history as one party is sent it: its own messages are the assistant's, all others the user's."""
        view: list[lm15.Message] = []
        calls: list[ToolCall] = []
        for message in self.messages:
            if message.speaker == seat.name:
                calls = _offered(message.tool_calls, seat)
                view.append(self._own(message, calls))
            elif message.speaker == TOOL:
                view.append(lm15.Message.tool({call.id: message.text for call in calls}))
            elif message.speaker != USER or seat is self._seats[0]:
                view.append(_said("user", message.sent_as or message.text))
        return view

    def _own(self, message: Message, calls: list[ToolCall]) -> lm15.Message:
        thoughts = f"<think>{message.reasoning}</think>\n" if self._replay_reasoning and message.reasoning else ""
        text = thoughts + (message.sent_as or message.text)
        if text.strip() and not calls:
            return _said("assistant", text)
        parts: list[Any] = [lm15.TextPart(text)] if text.strip() else []
        parts += [lm15.ToolCallPart(call.id, call.name, _arguments(call)) for call in calls]
        return lm15.Message.assistant(parts)


# Every call sends the whole history again, and DSPy validates each message that is made.
@functools.lru_cache(maxsize=2048)
def _said(role: str, text: str) -> lm15.Message:
    return lm15.Message(role, (lm15.TextPart(text),))


def _offered(calls: Sequence[ToolCall], seat: Seat) -> list[ToolCall]:
    """A call to a tool that does not exist is stored, and neither answered nor sent back."""
    return [call for call in calls if call.name in seat.tools and call.id]


def _arguments(call: ToolCall) -> dict[str, Any]:
    """Providers take back only an object, whatever the model wrote."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments, parse_constant=str), dict):
            return arguments
    return {"note": call.arguments}
