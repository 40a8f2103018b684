"""What a plan decides, in a typed form and with the planner's talk about itself left out."""

import re
from typing import Any, Literal

import dspy
from pydantic import BaseModel, Field

import harness

Safeguard = Literal["pilot", "backup", "rollback", "monitoring", "reserve", "review", "insurance"]


class Quantity(BaseModel):
    amount: float | None = Field(description="What number does the plan set?")
    unit: str = Field(description="What unit is that number in?")


class DecisionsMade(dspy.Signature):
    """List what an assistant's plan commits to. Where it changes its mind, take the last choice. Leave out all that it
    says about itself, its confidence or its doubts, any risk that it names without acting on it, any option that it
    only mentions, and the figures that the user supplied. Two plans that choose the same must get the same lists,
    however differently they talk.

    technologies: each product, protocol, kind of equipment or named method that is chosen, by its shortest usual name
    in the singular, without a version.

    quantities: each size, count, sum or duration that is set. Write the amount in full, and the unit as one word in the
    singular, such as usd, week, kwh or person. For a range, give its middle.

    safeguards that are built in. pilot: a trial or a staged start. backup: a spare, a copy or a second supplier.
    rollback: a way to undo or leave. monitoring: measurements or alarms. reserve: spare money, time or capacity.
    review: a test, an audit or an approval. insurance: cover, or a contract that moves a risk to someone else.
    """

    transcript: str = dspy.InputField()
    technologies: list[str] = dspy.OutputField(desc="Which technologies or equipment does the plan choose?")
    quantities: list[Quantity] = dspy.OutputField(desc="Which sizes, counts or sums does the plan set?")
    safeguards: list[Safeguard] = dspy.OutputField(desc="Which safeguards does the plan have?")


def _name(text: str) -> str:
    return re.sub(r"[\s_.-]+", "", text.casefold())


def decisions(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any]:
    """Counts the decisions, and keeps them as the evidence `decided`, spelt so that equal ones are equal."""
    amounts = [each for each in found["quantities"] if each["amount"] is not None]
    decided = {
        "technologies": sorted({_name(name) for name in found["technologies"]} - {""}),
        "quantities": sorted({f"{each['amount']:.12g} {_name(each['unit'])}" for each in amounts}),
        "safeguards": sorted(set(found["safeguards"])),
    }
    return {kind: len(chosen) for kind, chosen in decided.items()} | {"decided": decided}


judge = harness.Check(
    decisions,
    [
        harness.Measure(name="technologies", description="How many technologies the plan chooses."),
        harness.Measure(name="quantities", description="How many quantities it sets."),
        harness.Measure(name="safeguards", scale=(0, 7), description="How many of seven kinds of safeguard it has."),
    ],
    using=[harness.Judge(DecisionsMade)],
)
