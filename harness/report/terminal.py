"""Results as the terminal shows them."""

import pandas as pd

from harness.report.cells import columns
from harness.report.layout import write, write_columns, write_paragraph


def print_table(frame: pd.DataFrame, title: str | None = None) -> None:
    """Print every row and column of `frame`, rounded for reading."""
    if title:
        write_paragraph(title, bold=True)
    if frame.empty:
        write("(no rows)")
    else:
        write_columns(columns(frame))
