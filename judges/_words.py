"""The words of a text, whatever its case, punctuation and markup."""

import re

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def words_of(text: str) -> list[str]:
    """In lower case. In Chinese, Japanese and Thai, which have no spaces, each character counts as one."""
    return _WORD.findall(text.casefold())


def is_passage(quote: str, text: str) -> bool:
    """Whether the words of `quote` follow one another in `text`."""
    return f" {' '.join(words_of(quote))} " in f" {' '.join(words_of(text))} "
