import click


@click.command("list")
@click.argument("kind", required=False, type=click.Choice(["experiments", "probes", "conditions", "judges"]))
def command(kind: str | None) -> None:
    """List experiments, probes, conditions and judges."""
    from harness.api.catalog import listing
    from harness.report.terminal import print_table

    for name, things in listing().groupby("kind", sort=False):
        if kind in (None, f"{name}s"):
            print_table(things.drop(columns="kind"), f"{name}s".title())
