from typing import Any

import click


@click.command("new")
@click.argument("kind", type=click.Choice(["probe", "judge", "condition", "experiment"]))
@click.argument("name")
def command(kind: Any, name: str) -> None:
    """Start a probe, judge, condition or experiment of your own."""
    from harness.api.catalog import new

    path, usage = new(kind, name)
    click.echo(f"Wrote {path}. It runs as it is:\n\n    {usage}")
