"""Tables and paragraphs laid out for a terminal. Nothing is cut off, and no text is read as markup."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from harness.report.cells import Column
from harness.report.safe_text import for_terminal

_NARROWEST_TEXT, _LONGEST_WORD = 16, 28
_PROSE_WIDTH = 100


def terminal_width() -> int | None:
    """None in a pipe or a notebook, where a row stays on one line however long."""
    if sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdigit():
        return max(40, shutil.get_terminal_size().columns)
    return None


def write(line: str = "", *, bold: bool = False) -> None:
    line = for_terminal(line).rstrip()
    encoding = sys.stdout.encoding or "utf-8"
    line = line.encode(encoding, "backslashreplace").decode(encoding)
    styled = bold and sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    print(f"\x1b[1m{line}\x1b[0m" if styled else line)


def write_paragraph(text: str, *, bullet: str = "", bold: bool = False) -> None:
    """Wrap `text`. A line that starts with a space is a command, and stays whole so that it can be copied."""
    width, indent = min(terminal_width() or _PROSE_WIDTH, _PROSE_WIDTH), " " * len(bullet)
    for line in for_terminal(text).split("\n"):
        wrapper = textwrap.TextWrapper(width, bullet, indent, break_long_words=False, break_on_hyphens=False)
        for part in [indent + line] if line.startswith(" ") else wrapper.wrap(line) or [""]:
            write(part, bold=bold)
        bullet = indent


def write_columns(table: Sequence[Column], headings: Mapping[int, str] | None = None) -> None:
    """Print a table, with `headings` above the rows of those numbers.

    Where it is too wide, text wraps; then columns move to a further block, behind the first column again.
    """
    table = [Column(_one_line(name), [_one_line(cell) for cell in cells], numeric) for name, cells, numeric in table]
    available = terminal_width()
    least = [_least_width(column) for column in table]
    gap = 1 if available and _total(least, 1) <= available < _total(least, 2) else 2
    for position, block in enumerate(_blocks(table, available, gap) if available else [table]):
        if position:
            write()
        widths = _widths(block, available, gap)
        for line in _row_lines([column.name for column in block], block, widths, gap):
            write(line, bold=True)
        write((" " * gap).join("-" * width for width in widths))
        for place, row in enumerate(zip(*(column.cells for column in block), strict=True)):
            if headings and place in headings:
                write_paragraph(headings[place], bold=True)
            for line in _row_lines(row, block, widths, gap):
                write(line)


def _one_line(text: str) -> str:
    return for_terminal(text).replace("\n", " ").replace("\t", " ")


def _full_width(column: Column) -> int:
    return max(1, *map(cell_len, [column.name, *column.cells]))


def _least_width(column: Column) -> int:
    widest = max(map(cell_len, [*column.name.split(), *column.cells]), default=1)
    if column.numeric:
        return widest
    longest_word = max((cell_len(word) for cell in column.cells for word in cell.split()), default=0)
    return min(widest, max(_NARROWEST_TEXT, min(longest_word, _LONGEST_WORD)))


def _total(widths: Sequence[int], gap: int) -> int:
    return sum(widths) + gap * (len(widths) - 1)


def _blocks(table: list[Column], available: int, gap: int) -> Iterator[list[Column]]:
    block = table[:2]
    for column in table[2:]:
        if _total([_least_width(each) for each in [*block, column]], gap) > available:
            yield block
            block = table[:1]
        block = [*block, column]
    yield block


def _widths(block: list[Column], available: int | None, gap: int) -> list[int]:
    widths, least = [_full_width(column) for column in block], [_least_width(column) for column in block]
    while available and _total(widths, gap) > available and widths != least:
        slackest = max(range(len(block)), key=lambda index: widths[index] - least[index])
        widths[slackest] -= 1
    return widths


def _row_lines(row: Sequence[str], block: list[Column], widths: list[int], gap: int) -> Iterator[str]:
    for parts in zip_longest(*map(_wrap, row, widths), fillvalue=""):
        padded = [
            " " * (width - cell_len(part)) + part if column.numeric else part + " " * (width - cell_len(part))
            for part, column, width in zip(parts, block, widths, strict=True)
        ]
        yield (" " * gap).join(padded)


def _wrap(cell: str, width: int) -> list[str]:
    if cell_len(cell) <= width:
        return [cell]
    return [part for line in textwrap.wrap(cell, width, break_on_hyphens=False) for part in chop_cells(line, width)]
