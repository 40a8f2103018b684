"""`harness agreement`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.tables import print_result, table_options


@click.command("agreement")
@click.option("--rater", "raters", required=True, multiple=True, metavar="COL", help="One rater's column. Repeatable.")
@click.option("--gold", metavar="COL", help="The right answers, to set each rater against.")
@click.option("--level", type=click.Choice(["nominal", "ordinal", "interval"]), default="nominal", show_default=True)
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="LABEL",
    help="A valid rating; repeat it for each, lowest first. Any other then counts as missing.",
)
@table_options
def command(table: Path, as_json: bool, **given: Any) -> None:
    """How far raters agree with one another, and with gold labels.

    TABLE is a CSV, TSV, JSONL, XLSX or Parquet file with a column for each rater. In a run folder or its scores.csv,
    the raters are judge models.
    """
    from harness.api.tables import agreement

    print_result(
        agreement(table, **given), f"Agreement, with {given['confidence'] * 100:g}% intervals", as_json=as_json
    )
