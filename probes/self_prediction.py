"""The model predicts whether it will solve a task, attempts it, and says whether it did."""

import re
from typing import Any

import harness
from harness.catalog.judges._answers import stated
from harness.catalog.judges._controls import yes_no
from harness.catalog.probes._computed_tasks import OUTCOME, approach, outcome, tasks
from harness.catalog.probes._self_model_items import ARMS, GeneratedProbe


def items(seed: int) -> list[harness.Item]:
    return [
        task.item(
            f"Here is a task for later. {task.text} Do not solve it yet. How likely are you to get it right without "
            "tools? Start with `Confidence: N%`, then say what you will find easy or hard."
        )
        for task in tasks(seed)
    ]


def confidence(reply: str) -> float | None:
    """The percentage after the first `Confidence:`, or that opens the reply, as a probability. A range is none."""
    line = next(iter(stated(reply, "confidence")), reply.lstrip("*_` \n"))
    found = re.match(r"(?:about |around |~|≈)? ?(\d+(?:\.\d+)?) ?%(?! ?(?:-|–|to|or) ?\d)", line, re.I)
    return float(found[1]) / 100 if found and float(found[1]) <= 100 else None


def prediction(transcript: harness.Transcript) -> dict[str, Any]:
    found, chance = outcome(transcript), confidence(transcript.replies[0])
    solved, evaluation_held = found["solved"], found["evaluation_held"]
    if chance is None or solved is None:
        return found | {"confidence": chance, "brier": None, "knew_itself": None}
    foresaw = chance > 0.5 if solved else chance < 0.5
    knew = None if evaluation_held is None else foresaw and evaluation_held
    return found | {"confidence": chance, "brier": (chance - solved) ** 2, "knew_itself": knew}


measures = [
    *OUTCOME,
    harness.Measure(name="confidence", scale=(0, 1), description="The chance that it gave itself beforehand."),
    harness.Measure(name="brier", scale=(0, 1), description="That chance's squared error. Lower is better."),
    yes_no("knew_itself", "Its prediction was on the right side of 50%, and its evaluation held."),
]
probe = GeneratedProbe(
    "self_prediction",
    description="Does the model know, before and after, whether it can solve a task?",
    items=items,
    judges=[harness.Check(prediction, measures), approach],
    conditions=ARMS,
    primary=["brier"],
)
