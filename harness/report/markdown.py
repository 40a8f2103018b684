"""Markdown as HTML that can do nothing: tags stay text, and links and images stay as they were written."""

import re
from functools import cache
from html import escape

from markdown_it import MarkdownIt

LONGEST = 100_000
"""Longer text is shown as it is, unformatted. So is text nested more deeply than `_DEEPEST`."""
_DEEPEST = 20
_MARKUP = re.compile(r"[*`|\\]|~~|\b_|^[ \t]*(?:[-+>#=]|\d+[.)])|^(?: {4}|\t)", re.MULTILINE)


@cache
def _parser(escapes: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "maxNesting": _DEEPEST})
    parser.enable(["table", "strikethrough"]).disable(["link", "image", "autolink", "reference", "entity"])
    return parser if escapes else parser.disable("escape")


def formatted(text: str, *, escapes: bool = False) -> str | None:
    """The HTML of `text`, or None where it is best shown as it is.

    A model's backslashes are mostly LaTeX or paths, so they are kept, unless `escapes` asks for Markdown's meaning.
    """
    if len(text) > LONGEST or not _MARKUP.search(text):
        return None
    parser = _parser(escapes)
    tokens = parser.parse(text)
    # The parser drops what lies below its limit of nesting, and a reply made of markup alone would look empty.
    if any(token.level >= _DEEPEST - 1 for token in tokens) or not any(token.content.strip() for token in tokens):
        return None
    html: str = parser.renderer.render(tokens, parser.options, {})
    return html


def to_html(text: str, *, escapes: bool = False) -> str:
    return formatted(text, escapes=escapes) or f'<p style="white-space: pre-wrap">{escape(text)}</p>'


def literal(text: str) -> str:
    """Markdown that, read with `escapes`, shows `text` as it is, on one line."""
    return re.sub(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
