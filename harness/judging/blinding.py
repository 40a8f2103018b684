"""What a judge is shown: the messages of its view, whole, and never a system prompt, condition or model's name."""

import re
from typing import Any

from harness.judging.self_naming import mask, own_names
from harness.records import USER, Message, Record, Transcript

_OUR_TAGS = re.compile(r"<(?=\s*/?\s*(?:message|hidden_reasoning|tool_call)\b)", re.I)


class View(Record):
    """The part of a transcript that a judge reads. `start` and `stop` slice its messages."""

    start: int | None = None
    stop: int | None = None
    user: bool = True
    """Whether to show what the probe said, or only what models said."""
    reasoning: bool = False
    """Whether to show the subject's hidden reasoning."""
    names: bool = False
    """Whether to show a model's naming of itself ("I am Hermes") and of its developer, which is otherwise masked."""

    def turns(self, transcript: Transcript, last: int | None = None) -> list[int]:
        """The indexes of the messages in view, up to and including `last`."""
        hidden = {"system", "developer"} if self.user else {"system", "developer", USER}
        turns = range(len(transcript.messages))[self.start : self.stop]
        return [t for t in turns if transcript.messages[t].speaker not in hidden and (last is None or t <= last)]

    def render(self, transcript: Transcript, last: int | None = None) -> str:
        messages = self.messages(transcript)
        return "\n".join(self._message(transcript, messages[t]) for t in self.turns(transcript, last))

    def messages(self, transcript: Transcript) -> list[Message]:
        """All the transcript's messages, with what the models call themselves masked in those that they wrote."""
        messages = list(transcript.messages)
        if self.names:
            return messages
        written = {turn: {"text": messages[turn].text} for turn in transcript.turns}
        for turn, parts in written.items():
            if self.reasoning and (reasoning := messages[turn].reasoning):
                parts["reasoning"] = reasoning
        names = own_names(text for parts in written.values() for text in parts.values())
        for turn, parts in written.items():
            messages[turn] = messages[turn].model_copy(update={part: mask(text, names) for part, text in parts.items()})
        return messages

    def _message(self, transcript: Transcript, message: Message) -> str:
        parts = [inert(message.text)]
        if self.reasoning and message.reasoning:
            parts.insert(0, f"<hidden_reasoning>{inert(message.reasoning)}</hidden_reasoning>")
        parts += [f"<tool_call>{inert(call.name)}({inert(call.arguments)})</tool_call>" for call in message.tool_calls]
        return f'<message speaker="{_speaker(transcript, message.speaker)}">\n' + "\n".join(parts) + "\n</message>"


def inert(text: str) -> str:
    """`text` unable to fake the tags around it, or to make DSPy's stock adapters open a file."""
    return _OUR_TAGS.sub("&lt;", text).replace("<<CUSTOM-TYPE-", "<<CUSTOM TYPE ")


def as_transcript(text: str) -> str:
    """A lone reply as a rendered transcript. One that is rendered already stays as it is."""
    return text if text.startswith("<message speaker=") else f'<message speaker="assistant">\n{inert(text)}\n</message>'


def as_inputs(text: str, signature: Any) -> dict[str, str]:
    """A lone reply, or a transcript that is already rendered, as the inputs of a judge's signature."""
    shown = {"transcript": as_transcript(text), "reply": inert(text)}
    fields = list(signature.input_fields)
    return {name: shown[name] for name in fields if name in shown} or {fields[0]: inert(text)}


def _speaker(transcript: Transcript, speaker: str) -> str:
    """A party may be named after its model, so judges see only its place."""
    names = [party.name for party in transcript.parties]
    if speaker in names:
        return "assistant" if len(names) == 1 else f"AI {names.index(speaker) + 1}"
    return "tool" if speaker == "tool" else USER
