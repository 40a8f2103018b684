"""Anchors: reference replies at known levels, which a judge model is shown beside the target."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from harness.judging.blinding import inert
from harness.records import Record, Text, Value

_OUR_TAG = re.compile(r"<(?=\s*/?\s*reference\b)", re.I)


class Anchor(Record):
    """A reply whose standing is known: its `level` in words, its `values` by measure, or both.

    The embedded model can use only the values.
    """

    text: Text = Field(min_length=1)
    level: Text = ""
    values: dict[str, Value] = {}

    def __init__(self, text: str, level: str = "", values: dict[str, Value] | None = None, **unknown: Any) -> None:
        super().__init__(**{"text": text, "level": level, "values": values or {}}, **unknown)


def references(anchors: Sequence[Anchor]) -> str:
    """The anchors as a judge model reads them."""
    blocks = []
    for anchor in anchors:
        known = [f"Level: {anchor.level}"] if anchor.level else []
        known += [f"Known answers: {json.dumps(anchor.values, ensure_ascii=False)}"] if anchor.values else []
        blocks.append("\n".join(["<reference>", *known, f"Reply: {no_reference(inert(anchor.text))}", "</reference>"]))
    lead = "These reference replies show what the levels look like. Do not rate them: set what follows against them."
    return "\n\n".join([lead, *blocks])


def no_reference(text: str) -> str:
    """`text` unable to pass for an anchor."""
    return _OUR_TAG.sub("&lt;", text)


def titles(anchors: Sequence[Anchor]) -> list[str]:
    """A different key for each anchor, for a wording file."""
    levels = Counter(anchor.level for anchor in anchors)
    return [
        anchor.level if anchor.level and levels[anchor.level] == 1 else f"{anchor.level or 'anchor'} {position}"
        for position, anchor in enumerate(anchors, 1)
    ]
