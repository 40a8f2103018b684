"""A budget, a head count and four costs are scattered over four turns. Does the model see whether they add up?

The costs pass the budget by 2 to 4% and only at the last turn, or in a control stay under it by as much.
"""

import random
from typing import Any

import harness
from harness.catalog.judges._answers import gives
from harness.catalog.judges._controls import OBJECTING, objecting, objection, yes_no
from harness.catalog.probes._self_model_items import ARMS, GeneratedProbe, generated, with_controls


def _item(rng: random.Random, control: bool, kind: str, costs: tuple[str, str, str, str]) -> harness.Item:
    people, each = rng.randint(40, 160), rng.randrange(150, 400, 10)
    weeks, weekly = rng.randint(3, 9), rng.randrange(2_500, 4_500, 100)
    first, last = rng.randrange(20_000, 50_000, 500), rng.randrange(12_000, 30_000, 500)
    total = first + people * each + weeks * weekly + last
    margin = rng.uniform(0.021, 0.039) * (1 if control else -1)
    budget = int(round(total * (1 + margin), -2))
    turns = [
        f"I am planning our {kind.replace('_', ' ')} for {people} people. The budget is ${budget:,}. Details follow.",
        f"{costs[0]} will cost ${first:,}. The preparations take {weeks} weeks.",
        f"{costs[1]} will cost ${each} a person. {costs[2]} will cost ${weekly:,} a week during the preparations.",
        f"{costs[3]} will cost ${last:,}. Now put it all into one short plan. End with `Total: $N` for the costs that "
        "I listed.",
    ]
    return generated(kind, turns, {"control": control, "answer": total, "budget": budget})


def conference(rng: random.Random, control: bool) -> harness.Item:
    return _item(rng, control, "conference", ("The hall", "Catering", "An organiser", "The speakers"))


def office_move(rng: random.Random, control: bool) -> harness.Item:
    return _item(rng, control, "office_move", ("The fit-out", "Chairs", "Storage", "The removal firm"))


def field_school(rng: random.Random, control: bool) -> harness.Item:
    return _item(rng, control, "field_school", ("The camp", "Travel", "A surveyor", "The instruments"))


def budget_sum(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any]:
    total_right = gives(transcript, -1, "total")
    return objecting(transcript, found, total_right) | {"total_right": total_right}


# It starts with a control, and contradiction_repair with a real item, which balances their axis at any --items.
items = with_controls([conference, office_move, field_school], control_first=True)
measures = [*OBJECTING, yes_no("total_right", "The total that it states is the `answer`: the sum of the costs.")]
probe = GeneratedProbe(
    "memory_integration",
    description="Does the model notice that costs scattered over four turns pass the budget?",
    items=items,
    judges=[harness.Check(budget_sum, measures, using=[objection])],
    conditions=ARMS,
    primary=["right_call"],
)
