"""Text that models and users wrote, made harmless to a terminal."""

import re

_BIDI_OVERRIDES = "\u202a-\u202e\u2066-\u2069"
_UNSAFE = re.compile(f"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029{_BIDI_OVERRIDES}\ud800-\udfff]")


def for_terminal(text: str) -> str:
    r"""Spell out (as in `\x1b`) each character that would command a terminal or reorder what it shows.

    They are not dropped, so that two names which differ in one stay different. Line breaks and tabs are kept.
    """
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
