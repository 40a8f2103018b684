from typing import Any

import click

from harness.cli import options


@click.command("ab")
@click.option("--probe", required=True, metavar="NAME|FILE", help="`harness list` shows the names.")
@options.designing
@options.calling
def command(**settings: Any) -> None:
    """Run one probe under two or more conditions.

    A delta is the first condition minus the second. With more, each is set against the last.
    """
    from harness.api.start import run

    options.finish(run(**settings))
