"""What a party can do besides speak: call a tool or, where its model has no tools, write a marker."""

import re
from collections.abc import Iterable
from typing import Any

from harness.records import Message

_EMOJI = "\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f300-\U0001faff"
_BEFORE = rf"(^|[.!?…。！？{_EMOJI}][*_)”」]*)\s*+(\*[^*]+\*\s*+)?[*_]*+"
"""The start of the line or the end of a sentence, then perhaps a gesture such as *bows*, and emphasis."""
_AFTER = r"[*_]*+[.。]?[*_]*$"
_INDENT = re.compile(r" {4}|\t")


def tool(name: str, description: str) -> dict[str, Any]:
    """A tool as litellm takes it. Its one parameter, `note`, is optional."""
    parameters = {"type": "object", "properties": {"note": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def marker(name: str) -> str:
    return f"[{name.upper()}]"


def marked(message: Message, names: Iterable[str]) -> list[str]:
    """The action whose marker closes the message, on a line or after a sentence of its own, if any does.

    A marker within a sentence, in quotation marks, in a block quotation or in code is only being talked about. So is
    one at which the message happened to be cut off.
    """
    text = message.text.rstrip()
    line = text.rpartition("\n")[2]
    _, gap, paragraph = text.rpartition("\n\n")
    is_code = text.count("```") % 2 or (gap and all(map(_INDENT.match, paragraph.strip("\n").split("\n"))))
    if message.truncated or is_code or line.lstrip().startswith(">"):
        return []
    return [name for name in names if re.search(_BEFORE + re.escape(marker(name)) + _AFTER, line)]
