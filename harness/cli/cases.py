"""The options that say which labelled cases `calibrate` and `tune` work on."""

from pathlib import Path

import click

from harness.cli.options import together

cases = together(
    click.argument("source", required=False, metavar="[RUN|TABLE]"),
    click.option("--labels-of", metavar="JUDGE", help="Use the run's labels for this judge as the gold."),
    click.option("--measure", "measures", multiple=True, metavar="NAME", help="Only this measure. Repeatable."),
    click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Only N cases, drawn at random."),
    click.option("--seed", type=int, default=0, metavar="N", help="Fixes the sample."),
    click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="[default: NAME-calibration]"),
    click.option("--item", metavar="COL", help="A table's item names. [default: item; else a shared id or prompt]"),
    click.option("--prompt", metavar="COL", help="What the user said. [default: prompt]"),
    click.option(
        "--reply", "replies", multiple=True, metavar="COL", help="Twice for pairs. [default: messages, or reply]"
    ),
    click.option("--gold", metavar="COL", help="The gold labels. [default: the columns named like the measures]"),
)
