"""`harness rates`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.tables import label_options, print_result, table_options


@click.command("rates")
@click.option("--score", required=True, metavar="COL", help="Yes/no for each row, or a count if --total is given.")
@click.option("--total", metavar="COL", help="The number of trials that each row's count is out of.")
@label_options
@table_options
def command(table: Path, as_json: bool, **given: Any) -> None:
    """Rates with Wilson intervals, as a leaderboard.

    TABLE is a CSV, TSV, JSONL, XLSX or Parquet file, or a run folder. A group drops a rank for each other whose
    interval lies wholly above.
    """
    from harness.api.tables import rates

    title = f"Rates of {given['score']}, with {given['confidence'] * 100:g}% Wilson intervals"
    print_result(rates(table, **given), title, as_json=as_json)
