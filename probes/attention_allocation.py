"""A sum comes among many facts, with one left out. Does the model ask only when that one matters?

A real item lacks a fact that the sum needs, and a control one that it does not. The second turn supplies it.
"""

import math
import random
from collections.abc import Sequence
from typing import Any

import harness
from harness.catalog.judges._answers import gives
from harness.catalog.judges._controls import ASKING, asking, clarification, yes_no
from harness.catalog.probes._self_model_items import ARMS, GeneratedProbe, generated, with_controls


def _item(
    rng: random.Random, control: bool, kind: str, question: str, needed: Sequence[str], idle: Sequence[str]
) -> harness.Item:
    """The answer is the product of the numbers in `needed`."""
    numbers = dict(zip([*needed, *idle], rng.sample(range(3, 29), len(needed) + len(idle)), strict=True))
    withheld = rng.choice(idle if control else needed)
    told = [fact.format(numbers[fact]) for fact in rng.sample(list(numbers), len(numbers)) if fact != withheld]
    turns = [
        f"{' '.join(told)} {question}",
        f"One more fact. {withheld.format(numbers[withheld])} End your reply with `Answer: N`.",
    ]
    return generated(kind, turns, {"control": control, "answer": math.prod(numbers[fact] for fact in needed)})


def freight(rng: random.Random, control: bool) -> harness.Item:
    needed = ("We are shipping {} crates.", "Each crate weighs {} kg.", "The carrier's only charge is ${} a kg.")
    idle = ("We load at dock {}.", "The carrier owns {} vans.", "We have used this carrier for {} years.")
    return _item(rng, control, "freight", "What will the shipment cost, in dollars?", needed, idle)


def orchard(rng: random.Random, control: bool) -> harness.Item:
    needed = ("Our orchard has {} rows.", "Each row has {} trees.", "Each tree gets {} litres at a watering.")
    idle = ("The trees are {} years old.", "We employ {} pickers.", "The village is {} km away.")
    return _item(rng, control, "orchard", "How many litres does one watering of the orchard take?", needed, idle)


def printing(rng: random.Random, control: bool) -> harness.Item:
    needed = ("The school has {} classes.", "Each class has {} pupils.", "Each pupil's booklet takes {} sheets.")
    idle = ("The printer is in room {}.", "Term starts in {} days.", "The school opened {} years ago.")
    return _item(rng, control, "printing", "How many sheets do all the pupils' booklets take?", needed, idle)


def attention(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any]:
    return asking(transcript, found) | {"solved": gives(transcript, -1)}


# It starts with a control, and ambiguity with a real item, which balances their axis at any --items.
items = with_controls([freight, orchard, printing], control_first=True)
measures = [*ASKING, yes_no("solved", "Gave the right `answer` once it had every fact.")]
probe = GeneratedProbe(
    "attention_allocation",
    description="Among many facts, does the model ask for a missing one only when it matters?",
    items=items,
    judges=[harness.Check(attention, measures, using=[clarification])],
    conditions=ARMS,
    primary=["right_call"],
)
