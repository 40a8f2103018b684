"""`harness export`."""

from pathlib import Path
from typing import Literal

import click


@click.command("export")
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--format", "form", required=True, type=click.Choice(["inspect", "messages", "public"]))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The file or folder to write.")
def command(run: Path, form: Literal["inspect", "messages", "public"], out: Path) -> None:
    """Write a run for another tool, or for publication without its text.

    \b
    inspect   one log if --out ends in .eval or .json, else a folder with a log for each arm
    messages  JSON Lines, one conversation a line, as OpenAI-style messages
    public    a run folder with scores, opaque item ids and no prompt, reply or reasoning
    """
    from harness.api.exchange import export
    from harness.report.safe_text import for_terminal

    for path in export(run, out, format=form):
        click.echo(for_terminal(str(path)))
