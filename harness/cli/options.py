"""Options that several commands share. Each has the name of the setting that it gives."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from harness.api.run import Run
    from harness.running.plan import Plan

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_COUNT = click.IntRange(min=1)


def together(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _many(flag: str, metavar: str, text: str) -> Decorator:
    name = flag.removeprefix("--").replace("-", "_") + "s"
    return click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeatable.")


calling = together(
    _many("--judge-model", "M", "A model for the judges, as for --model. For a new run, by default the embedded one."),
    click.option("--concurrency", type=_COUNT, metavar="N", help="Calls at once. [default: 8; embedded: 32]"),
    _many("--same-model", "LABEL", "Confirm that a label whose URL has changed is still the same model."),
    click.option("--budget", type=float, metavar="USD", help="A hard cap on all that the folder's calls cost."),
    _many("--price", "M=IN,OUT", "A model's price in US dollars a million input and output tokens."),
    click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler that you trust, whose workers make the calls."),
    click.option("--plan", is_flag=True, help="Call no model; print the calls, tokens, cost and time."),
)
conditions = _many("--condition", "NAME|FILE", "An arm: a name, a .txt system prompt, or `none`.")
seed = click.option("--seed", type=int, metavar="N", help="Fixes the order of trials and any generated items.")
designing = together(
    _many("--model", "M", "A litellm name or LABEL=NAME@URL; by default the embedded model."),
    conditions,
    _many("--judge", "NAME|FILE", "A judge or check, besides the probe's own."),
    click.option("--helper-model", metavar="M", help="For probes' helpers. [default: the first judge model]"),
    click.option("--partner-model", metavar="M", help="The second party, in a probe with two. [default: a copy]"),
    click.option("--embedding-model", metavar="M", help="For checks that embed text. [default: in this process]"),
    click.option("--contrast", type=click.Choice(["condition", "model", "probe"]), help="What to compare."),
    click.option("--wording", type=click.Path(path_type=Path), metavar="FILE", help="An edited `harness wording`."),
    click.option("--replicates", type=_COUNT, metavar="N", help="Independent draws of each item in each arm."),
    click.option("--items", type=_COUNT, metavar="N", help="Only the first N items of each probe."),
    click.option("--messages", type=_COUNT, metavar="N", help="The length of open-ended conversations."),
    seed,
    click.option("--max-tokens", type=_COUNT, metavar="N", help="The longest reply of a subject."),
    click.option("--temperature", type=float, metavar="T", help="The subjects'. [default: the provider's]"),
    click.option(
        "--looks",
        type=int,
        metavar="N",
        help="Look N times, and stop a model's probe once its primary deltas are shown.",
    ),
    click.option(
        "--half-width",
        type=float,
        metavar="W",
        help="Stop a model's probe once its primary rates are known to within W, such as 0.07.",
    ),
    click.option("--quick", is_flag=True, help="The smallest design that exercises every part."),
    click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="[default: results/NAME]"),
)


def finish(run: "Run | Plan") -> None:
    """Print the results or the plan, and exit with 3 if a run has more to do."""
    run.show()
    if getattr(run, "status", "finished") != "finished":
        sys.exit(3)
