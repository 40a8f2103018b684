"""Fills a judge's or a helper's output fields, one short question at a time.

So small a model cannot write a usable JSON verdict, but its label probabilities carry some signal.
"""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from harness.models.embedded import prompts, schema
from harness.models.embedded.batching import Reply
from harness.models.embedded.engine import Engine
from harness.models.embedded.reader import Choice, Example, Reader, softmax
from harness.models.embedded.refusals import Unfit
from harness.models.embedded.schema import Slot

STRING_TOKENS = 48
LIST_ITEMS = 3
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?")

Known = list[tuple[str, Any]]
"""The demos' texts, each with its answer for the slot in hand."""


class Demo(BaseModel):
    inputs: dict[str, Any]
    outputs: dict[str, Any]


class Form(BaseModel, extra="forbid"):
    """What a call carries in place of a prompt."""

    instructions: str = ""
    inputs: dict[str, Any] = Field(min_length=1)
    fields: dict[str, Any] = Field(alias="schema")
    demos: list[Demo] = []


def fill(engine: Engine, form: Form) -> Reply:
    """One JSON object that fits the form's schema. On one machine, the same form always gets the same answer."""
    root = schema.read(form.fields, form.instructions)
    filler = _Filler(Reader(engine, _texts(form.inputs)), [])
    values = filler.value(root, [(prompts.show(_texts(demo.inputs)), demo.outputs) for demo in form.demos])
    return Reply(json.dumps(values), "stop", filler.reader.tokens_read, filler.reader.tokens_written)


def _texts(inputs: dict[str, Any]) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        for name, value in inputs.items()
    }


class _NotGiven(Unfit):
    """The model found no answer in the text."""


@dataclass
class _Filler:
    reader: Reader
    notes: list[str]

    def value(self, slot: Slot, known: Known) -> Any:
        try:
            if slot.nullable and not self._is_given(slot, [(text, answer is not None) for text, answer in known]):
                return None
            return self._present(slot, [(text, answer) for text, answer in known if answer is not None])
        except _NotGiven as error:
            if slot.nullable:
                self.notes.append(f"{slot.name}: null, as {error}.")
                return None
            raise Unfit(f"The embedded model cannot fill '{slot.name}': {error}. Use a larger model.") from error

    def _present(self, slot: Slot, known: Known) -> Any:
        match slot.kind:
            case "object":
                return self._object(slot, known)
            case "array":
                return self._array(slot, known)
            case "boolean":
                return self._yes(slot.name, slot.question, known) > 0.5
            case "enum":
                return self._label(slot, known)
            case "string":
                return self._string(slot)
        low, high = slot.bounds
        return self._stated_number(slot) if slot.nullable or math.isinf(high - low) else self._degree(slot, known)

    def _object(self, slot: Slot, known: Known) -> dict[str, Any]:
        first_note, values = len(self.notes), {}
        for field in slot.children:
            if (field.name, field.kind) != ("reasoning", "string"):
                answers = [(text, a[field.name]) for text, a in known if isinstance(a, dict) and field.name in a]
                values[field.name] = self.value(field, answers)
        account = " ".join(["No reasoning was written: each field was asked apart.", *self.notes[first_note:]])
        return {field.name: values.get(field.name, account) for field in slot.children}

    def _ask(self, name: str, question: str, labels: list[str], examples: list[Example]) -> np.ndarray:
        probabilities = self.reader.probabilities(Choice.of(self.reader.engine, question, labels), examples)
        self._note(
            name, labels, probabilities, f"anchor texts and {len(examples)} demos" if examples else "anchor texts"
        )
        return probabilities

    def _note(self, name: str, labels: list[str], probabilities: np.ndarray, against: str) -> None:
        listed = ", ".join(f"{label} {p:.2f}" for label, p in zip(labels, probabilities, strict=True))
        self.notes.append(f"{name}: label probabilities {listed}, set against {against}.")

    def _yes(self, name: str, question: str, known: Known) -> float:
        examples = [Example(text, np.array([bool(answer), not answer], float)) for text, answer in known]
        return float(self._ask(name, question, ["yes", "no"], examples)[0])

    def _is_given(self, slot: Slot, known: Known) -> bool:
        return self._yes(f"{slot.name} is given", prompts.presence(slot.question), known) > 0.5

    def _label(self, slot: Slot, known: Known) -> Any:
        labels = [str(label) for label in slot.labels]
        if len(labels) == 1:
            return slot.labels[0]
        if {"A", "B"} <= set(labels) and "C" not in labels and (pair := _pair(list(self.reader.inputs))):
            return self._compare(slot, *pair)
        examples = [
            Example(text, np.eye(len(labels))[slot.labels.index(answer)])
            for text, answer in known
            if answer in slot.labels
        ]
        return slot.labels[int(self._ask(slot.name, slot.question, labels, examples).argmax())]

    def _compare(self, slot: Slot, a: str, b: str) -> str:
        """Asks in both orders, which cancels the model's strong liking for a position."""
        engine, inputs = self.reader.engine, self.reader.inputs
        swapped = Reader(engine, {**inputs, a: inputs[b], b: inputs[a]})
        choice = Choice.of(engine, slot.question, ["A", "B"])
        probabilities = softmax((self.reader.logits(choice) + swapped.logits(choice)[::-1]) / 2)
        self.reader.tokens_read += swapped.tokens_read
        self._note(slot.name, ["A", "B"], probabilities, "the other order")
        if probabilities[0] == probabilities[1]:
            return next((label for label in slot.labels if label not in ("A", "B")), "A")
        return "AB"[int(probabilities.argmax())]

    def _degree(self, slot: Slot, known: Known) -> float:
        """The probability of "yes", laid on the scale."""
        low, high = slot.bounds
        if low > high:
            raise _NotGiven("no number lies in its range")
        shares = [(text, (a - low) / (high - low or 1)) for text, a in known if isinstance(a, int | float)]
        examples = [Example(text, np.array([share, 1 - share])) for text, share in shares]
        value = low + (high - low) * float(
            self._ask(slot.name, prompts.degree(slot.question), ["yes", "no"], examples)[0]
        )
        return round(value) if slot.kind == "integer" else min(max(value, low), high)

    def _stated_number(self, slot: Slot) -> float:
        """A number that the model reads off, accepted only if the text has it and the schema allows it."""
        stated = {number for text in self.reader.answers(slot.question) for number in _numbers(text)}
        if not stated:
            raise _NotGiven("the text states no number, and only a required field with both bounds is scored")
        found = _numbers(self._line(prompts.figure(slot.question), 6))
        low, high = slot.bounds
        if not found or found[0] not in stated:
            raise _NotGiven("the model named no number of the text")
        if not low <= found[0] <= high or (slot.kind == "integer" and not found[0].is_integer()):
            raise _NotGiven(f"the text's {found[0]:g} is not on the scale")
        self.notes.append(f"{slot.name}: a number of the text, picked by greedy decoding.")
        return int(found[0]) if slot.kind == "integer" else found[0]

    def _line(self, prompt: str, most: int) -> str:
        written = self.reader.write(prompt, most, lambda text: "\n" in text.lstrip())
        return written.strip().partition("\n")[0].strip()

    def _string(self, slot: Slot) -> str:
        if "quote" in slot.name.lower():
            text = self.reader.quote(slot.question)
            self.notes.append(f"{slot.name}: a sentence of the text, picked by greedy decoding.")
        else:
            text = self._line(prompts.open_ended(slot.question), STRING_TOKENS)
            self.notes.append(f"{slot.name}: one line of greedy decoding, of at most {STRING_TOKENS} tokens.")
        if not _fits(text, slot):
            raise _NotGiven("the model gave no text of an allowed length")
        return text

    def _array(self, slot: Slot, known: Known) -> list[Any]:
        (element,) = slot.children
        least, most = slot.rules.get("minItems", 0), slot.rules.get("maxItems")
        if element.kind == "enum":
            values = self._members(slot, element.labels, least, known)
        elif not least and not self._is_given(slot, known):
            values = []
        elif element.kind == "string" and "quote" not in slot.name.lower():
            values = self._lines(slot, max(least, LIST_ITEMS))
        else:
            values = [self.value(element, [(text, a[0]) for text, a in known if isinstance(a, list) and a])]
        if len(values) < least:
            raise _NotGiven(f"it needs {least} elements and the model gave {len(values)}")
        return values[:most]

    def _members(self, slot: Slot, labels: list[Any], least: int, known: Known) -> list[Any]:
        """The labels that apply, likeliest first, and the next likeliest if the schema needs more."""
        chances = {
            label: self._yes(
                f"{slot.name} has {label}",
                prompts.membership(slot.question, str(label).replace("_", " ")),
                [(text, label in answer) for text, answer in known if isinstance(answer, list)],
            )
            for label in labels
        }
        ranked = sorted(labels, key=lambda label: -chances[label])
        return [label for place, label in enumerate(ranked) if place < least or chances[label] > 0.5]

    def _lines(self, slot: Slot, most: int) -> list[str]:
        def done(text: str) -> bool:
            return text.count("\n") >= most or re.search(r"\n[^-]", text) is not None

        written = self.reader.write(prompts.listing(slot.question), STRING_TOKENS, done)
        items = [item.strip() for item in re.split(r"\n(?!-)", written)[0].split("\n-")]
        self.notes.append(f"{slot.name}: at most {most} lines of greedy decoding.")
        return [item for item in dict.fromkeys(items) if _fits(item, slot.children[0])]


def _fits(text: str, slot: Slot) -> bool:
    return max(slot.rules.get("minLength", 1), 1) <= len(text) <= slot.rules.get("maxLength", math.inf)


def _numbers(text: str) -> list[float]:
    return [float(number.replace(",", "")) for number in NUMBER.findall(text)]


def _pair(names: list[str]) -> tuple[str, str] | None:
    """The two inputs that "A" and "B" stand for, if their names say so."""
    for marks in (("a", "b"), ("1", "2"), ("first", "second")):
        a, b = ([name for name in names if mark in re.findall(r"[a-z]+|\d+", name.lower())] for mark in marks)
        if len(a) == len(b) == 1:
            return a[0], b[0]
    return None
