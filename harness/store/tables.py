"""Tables as people save them, read as text; and CSV files that are safe to open in a spreadsheet."""

import csv
import io
import json
import logging
import re
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.errors import InputError, choices
from harness.store.columns import categorize, cell_text, distinct, map_cells, name_rows
from harness.store.folder import write_atomically
from harness.store.text import decode, parse_json_records, read_bytes, unify_line_ends, without_fence

MAX_TABLE = 2**30
"""In bytes; for a workbook, after unpacking."""

Rows = dict[int, tuple[str, ...]]
"""The rows that are not blank, by their number in a spreadsheet."""

_HEAD = 50
_SAMPLE = 20_000
_LARGE = 2**20
_SEPARATORS = ",\t;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?(?=[\r\n])')
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_FORMULA = re.compile(r"'*([\t\r]|\s*[=+@＝＋－＠-])")

log = logging.getLogger(__name__)


def read_table(
    path: str | Path, *, sheet: str | None = None, verbatim: bool = False, compact: bool = False
) -> pd.DataFrame:
    """A CSV, TSV, JSON, JSON Lines, XLSX or Parquet file, with every cell as text and an empty one as `""`.

    Lists and objects stay Python values. The index is the row's number in a spreadsheet, or its line in JSON Lines.
    `verbatim` keeps the apostrophe of a CSV cell such as `'=' is a sign`, which otherwise is taken for the guard that
    `write_csv` puts before a formula: use it for prompts. With `compact`, the columns of a large file may be
    categorical.
    """
    path = Path(path)
    data = read_bytes(path, MAX_TABLE)
    if data.startswith(b"PK\x03\x04"):
        table = _read_workbook(data, path, sheet)
    elif sheet is not None:
        raise InputError(f"{path} is not an XLSX workbook, so it has no sheet '{sheet}'. Leave out --sheet.")
    elif data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        table = _read_parquet(data, path)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as plain XLSX or CSV.")
    else:
        text = without_fence(decode(data, path))
        del data
        if path.suffix.lower() in {".json", ".jsonl", ".ndjson"} or re.match(r'\s*\[?\s*\{\s*"', text):
            table = _read_json(text, path)
        else:
            table = _read_delimited(text, path, verbatim)
    table = table if compact else table.astype(object)
    table.attrs["source"] = str(path)
    return table


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `frame` without its index, whole or not at all. Text that would be a formula gets an apostrophe."""
    columns = [map_cells(column, _csv_field) for _, column in frame.items()]
    rows = chain([list(map(_csv_field, frame.columns))], zip(*columns, strict=True))
    try:
        write_atomically(Path(path), (",".join(row) + "\n" for row in rows))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. If a spreadsheet has it open, close it.") from None


def _csv_field(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else cell_text(value)
    if isinstance(value, str) and _needs_guard(text):
        text = f"'{text}"
    if re.search(r'[",;|\t\r\n]|^ ', text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not (text[0] in "+-" and _NUMBER.fullmatch(text))


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_guard(text[1:]) else text


def _read_delimited(text: str, path: Path, verbatim: bool) -> pd.DataFrame:
    # In a file whose lines end in \n, as ours do, a carriage return inside a cell is content.
    if re.match(r"[^\r\n]*\r", text):
        text = unify_line_ends(text)
    if declared := _SEPARATOR_LINE.match(text):
        text = text[declared.end() :]
    head = text[: 2**18]
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda candidate: _regularity(head, candidate))
    first_line = next((line for line in head.split("\n") if separator in line), "")
    spaced = first_line.count(separator) == first_line.count(f"{separator} ") > 0

    table = None if spaced or len(text) < _LARGE else _read_regular(text, separator, path)
    if table is None:
        table = _below_header(_read_rows(text, separator, path, spaced=spaced), path)
    if not verbatim and "'" in text:
        table = pd.DataFrame({name: categorize(column, _unguard) for name, column in table.items()}).rename(
            columns=_unguard
        )
    table.attrs["separator"] = separator
    return table


def _read_regular(text: str, separator: str, path: Path) -> pd.DataFrame | None:
    """The same table as the careful reader gives, many times sooner; or None if the file has anything irregular.

    pandas' parser says nothing of a stray quote or a short row, and cuts a cell at NUL, so those are ruled out here.
    """
    data = text.encode()
    if b"\0" in data or not separator.isascii() or not _quotes_enclose_cells(data, separator):
        return None
    try:
        sample = _parse(data, separator, dtype=object, nrows=_SAMPLE)
        types = {place: "category" if cells.nunique() < _SAMPLE / 5 else object for place, cells in sample.items()}
        grid = _parse(data, separator, dtype=types)
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        return None
    grid.index += 1
    blank = grid
    for place in grid.columns:
        spaces = [cell for cell in distinct(blank[place]) if not cell.strip()]
        blank = blank[blank[place].isin(spaces)] if spaces else blank.iloc[:0]
    between_cells = data.count(separator.encode())
    if b'"' in data:
        between_cells -= sum("".join(cells.tolist()).count(separator) for _, cells in grid.items())
    empty_lines = len(blank) and len(re.findall(rb"\n(?=\n)", data))
    if empty_lines > len(blank) or between_cells != (grid.shape[1] - 1) * (len(grid) - empty_lines):
        return None
    grid = grid.drop(index=blank.index) if len(blank) else grid
    head = {row[0]: row[1:] for row in grid.head(_HEAD).itertuples(name=None)}
    if not head:
        return None
    start = _header_row(head)
    return _named(grid.loc[start + 1 :], head[start], f"{path}, row {start}")


def _parse(data: bytes, separator: str, **options: Any) -> pd.DataFrame:
    grid: pd.DataFrame = pd.read_csv(
        io.BytesIO(data),
        sep=separator,
        header=None,
        na_filter=False,
        skip_blank_lines=False,
        low_memory=False,
        **options,
    )
    return grid


def _quotes_enclose_cells(data: bytes, separator: str) -> bool:
    if b'"' not in data:
        return True
    codes = np.frombuffer(b"\n" + data + b"\n", dtype=np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = np.concatenate([codes[quotes[0::2] - 1], codes[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{separator}"\n'.encode())).all())


def _read_rows(text: str, separator: str, path: Path, *, spaced: bool) -> Rows:
    rows: Rows = {}
    number = 0
    try:
        for number, cells in enumerate(_split(text, separator, spaced=spaced, strict=True), 1):
            if "".join(cells).strip():
                rows[number] = tuple(map(sys.intern, cells))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: a quotation mark is out of place or never closed ({error}). "
            'Put the whole cell in quotes, and write each quotation mark inside it twice ("").'
        ) from None
    return rows


def _split(text: str, separator: str, *, spaced: bool, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TABLE))
    # Spaces after a line's closing quote are no error. StringIO would hold four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    return csv.reader(_trim_after_quotes(lines), delimiter=separator, skipinitialspace=spaced, strict=strict)


def _trim_after_quotes(lines: Iterable[str]) -> Iterator[str]:
    """Drop the spaces between the quote that ends a row and the line's end."""
    quotes = 0
    for line in lines:
        quotes += line.count('"')
        yield line.rstrip() + "\n" if quotes and quotes % 2 == 0 and line.rstrip().endswith('"') else line


def _regularity(head: str, separator: str) -> tuple[float, int]:
    """How well `separator` cuts the first rows into the same number of cells, and into how many."""
    rows = islice(_split(head, separator, spaced=True, strict=False), _HEAD)
    widths = Counter(len(cells) for cells in rows if cells)
    return max(((count / widths.total(), width) for width, count in widths.items() if width > 1), default=(0, 0))


def _filled(cells: tuple[str, ...]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header_row(rows: Rows) -> int:
    """The number of the first row that is no title, comment or row of group names."""
    head = list(islice(rows.items(), _HEAD))
    usual_width = max(Counter(len(cells) for _, cells in head).items(), key=lambda pair: pair[::-1])[0]
    full = max(_filled(cells) for _, cells in head if len(cells) <= usual_width)
    for (number, cells), (_, below) in zip(head, [*head[1:], (0, ())], strict=True):
        names_below = _filled(below) == full and not any(map(_NUMBER.fullmatch, below))
        preamble = _filled(cells) <= full / 2 or cells[0].startswith("#") or (names_below and _filled(cells) <= 2)
        if _filled(cells) >= full or not preamble:
            return number
    return head[0][0]


def _below_header(rows: Rows, path: Path) -> pd.DataFrame:
    if not rows:
        raise InputError(f"{path} is empty. A table needs a row of column names and rows below it.")
    start = _header_row(rows)
    names = [name.strip() for name in rows[start]]
    rows = {number: cells for number, cells in rows.items() if number > start}
    width, named_width = len(names), max(place for place, name in enumerate(names, 1) if name)

    short = []
    for number in [number for number, cells in rows.items() if len(cells) != width]:
        cells = rows[number]
        if _filled(cells[width:]):
            raise InputError(
                f"{path}, row {number} has {len(cells)} cells, but the header in row {start} has {width}. "
                "Put quotes around any cell that holds the separator."
            )
        if len(cells) < named_width:
            short.append(number)
        rows[number] = (cells + ("",) * width)[:width]
    if short:
        log.warning(f"{path}, {name_rows(short)}: fewer cells than the header. The last columns were read as empty.")

    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=range(width), dtype=object)
    return _named(table, names, f"{path}, row {start}")


def _named(table: pd.DataFrame, header: Iterable[str], where: str) -> pd.DataFrame:
    """Name the columns, and drop those that have neither a name nor a value."""
    names = [name.strip() for name in header]
    kept = {
        place: name or f"column {place + 1}"
        for place, name in enumerate(names)
        if name or any(map(str.strip, table[place]))
    }
    if repeated := [name for name, count in Counter(kept.values()).items() if count > 1]:
        raise InputError(f"{where}: two columns are called '{repeated[0]}'. Give each a name of its own.")
    return table[list(kept)].rename(columns=kept)


def _read_json(text: str, path: Path) -> pd.DataFrame:
    records = parse_json_records(unify_line_ends(text), path)
    if not records:
        raise InputError(f"{path} is empty. A table needs one JSON object a line.")
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f'{path}, row {number} is not an object. Write each row as {{"column": value, ...}}.')
    names = dict.fromkeys(name for record in records.values() for name in record)
    columns = {name: [_cell(record.get(name)) for record in records.values()] for name in names}
    return pd.DataFrame(columns, index=list(records), dtype=object)


def _cell(value: Any) -> Any:
    if getattr(value, "ndim", 0):
        return value.tolist()
    return value if isinstance(value, list | dict) else cell_text(value)


def _read_parquet(data: bytes, path: Path) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable")
    except ImportError:
        raise InputError(f"Reading {path} needs pyarrow. Install harness with its `parquet` extra.") from None
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}. Write it again.") from None
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame.index += 1
    convert = {name: map_cells if column.dtype == object else categorize for name, column in frame.items()}
    return pd.DataFrame({str(name): convert[name](column, _cell) for name, column in frame.items()})


def _read_workbook(data: bytes, path: Path, sheet: str | None) -> pd.DataFrame:
    sheets = _worksheets(data, path)
    if sheet is None:
        # A sheet of notes has one column.
        tables = [name for name, rows in sheets.items() if sum(_filled(cells) > 1 for cells in rows.values()) > 1]
        tables = tables or [name for name, rows in sheets.items() if rows]
        if len(tables) > 1:
            raise InputError(
                f"{path} has tables on several sheets: {', '.join(tables)}. "
                "Name one with --sheet, or save it as a file of its own."
            )
        return _below_header(sheets[tables[0]] if tables else {}, path)
    if sheet not in sheets:
        raise InputError(f"{path} has no sheet '{sheet}'. {choices(sheet, sheets)}")
    return _below_header(sheets[sheet], path)


def _worksheets(data: bytes, path: Path) -> dict[str, Rows]:
    import openpyxl

    sheets: dict[str, Rows] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE:
                raise ValueError(f"it unpacks to more than {MAX_TABLE // 2**20} MB")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state too small a size
                cells = (tuple(map(_workbook_cell, row)) for row in sheet.iter_rows(values_only=True))
                rows = {number: row for number, row in enumerate(cells, 1) if _filled(row)}
                width = max(map(len, rows.values()), default=0)
                sheets[sheet.title] = {number: row + ("",) * (width - len(row)) for number, row in rows.items()}
    except Exception as error:  # openpyxl lets through whatever its ZIP and XML readers raise
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again as XLSX or CSV.") from None
    return sheets


def _workbook_cell(value: Any) -> str:
    # Excel writes a carriage return in a cell as _x000D_.
    return unify_line_ends(cell_text(value).replace("_x000D_", "\r"))
