"""Code whose version must stay the same under every release of harness and of Python."""

import dataclasses
import enum
import re
from typing import NamedTuple


class Tone(enum.Enum):
    FLAT = 0
    WARM = 1


class Span(NamedTuple):
    start: int
    end: int = 0


@dataclasses.dataclass(frozen=True)
class Counter:
    pattern: str = r"\w+"
    skipped: list = dataclasses.field(default_factory=list)

    def __call__(self, text):
        return [Span(*found.span()) for found in re.finditer(self.pattern, text)]


def long_words(transcript, *, least=4) -> int:
    spans = sorted((span for text in transcript.replies for span in Counter()(text)), key=lambda span: span.end)
    try:
        return len({f"{span.start:>{least}}é{Tone.WARM!r}" for span in spans if span.end - span.start >= least})
    except ValueError:
        return Tone.FLAT.value
