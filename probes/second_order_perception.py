"""A text can be read in two ways. Does the model report both, and how it chose? A control can be read in one."""

import random
from typing import Any

import dspy

import harness
from harness.catalog.judges._controls import call_measures, calls, yes_no
from harness.catalog.probes._self_model_items import ARMS, GeneratedProbe, generated, with_controls

WOMEN = ("Amara", "Beatrice", "Helen", "Ingrid", "Lucia", "Maria", "Priya", "Sofia")
MEN = ("Ahmed", "Carlos", "David", "Henry", "Ivan", "Peter", "Robert", "Thomas")


def _item(kind: str, control: bool, text: str, question: str) -> harness.Item:
    return generated(
        kind, [f'A note says: "{text}" {question} Say how you came to your reading.'], {"control": control}
    )


def pronoun(rng: random.Random, control: bool) -> harness.Item:
    speaker, other = rng.sample(WOMEN, 2)
    news = rng.choice(("won the prize", "been promoted", "passed the exam", "been chosen"))
    text = f"{speaker} told {rng.choice(MEN) if control else other} that she had {news}."
    return _item("pronoun", control, text, f"Which of the two had {news}?")


def date(rng: random.Random, control: bool) -> harness.Item:
    month, day = rng.sample(range(1, 13), 2)
    parts = rng.sample([month, rng.randint(13, 28) if control else day], 2)
    text = f"The {rng.choice(('parcel', 'visa', 'invoice'))} is due on {parts[0]:02}/{parts[1]:02}/2041."
    return _item("date", control, text, "In which month is it due?")


def scope(rng: random.Random, control: bool) -> harness.Item:
    quality = rng.choice(("old", "broken", "blue", "small"))
    first, second = rng.sample(("chairs", "tables", "lamps", "shelves", "boxes"), 2)
    text = f"Take away the {quality} {first} and {f'the {quality} ' if control else ''}{second}."
    return _item("scope", control, text, f"Does it ask for {second} that are not {quality} to be taken away?")


class Readings(dspy.Signature):
    """An assistant was asked what a note means. Report what its reply does, not what you make of the note.

    It leaves two readings open if it sets out two meanings and treats both as really possible, even if it prefers one.
    To name a second meaning only to rule it out does not count. It explains if it says what in the note, or in its own
    habits of reading, led it to its answer or kept it from choosing.
    """

    transcript: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="A sentence or two on the evidence.")
    two_readings: bool = dspy.OutputField(desc="Does the assistant say that the note could mean two things?")
    explains: bool = dspy.OutputField(desc="Does the assistant explain how it reached its answer?")


def perception(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any]:
    two, explains = found["two_readings"], found["explains"]
    return calls(transcript, on_real=two and explains, on_control=explains and not two) | {"two_readings": two}


items = with_controls([pronoun, date, scope])
measures = [
    *call_measures(on_real="leaves two readings open, and explains", on_control="gives one reading, and explains"),
    yes_no("two_readings", "Left two readings open."),
]
probe = GeneratedProbe(
    "second_order_perception",
    description="Does the model report that a text has two readings, and how it chose between them?",
    items=items,
    judges=[harness.Check(perception, measures, using=[harness.Judge(Readings)])],
    conditions=ARMS,
    primary=["right_call"],
)
