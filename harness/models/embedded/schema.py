"""Reads the part of JSON Schema that pydantic writes for a judge's output fields."""

import math
from dataclasses import dataclass
from typing import Any

from harness.models.embedded.refusals import Unfit

DEEPEST = 4
MOST_LABELS = 26
MOST_FIELDS = 64
UNMET = ("pattern", "format", "multipleOf", "prefixItems", "oneOf", "allOf", "not")


@dataclass(frozen=True)
class Slot:
    """One value to be filled, and the question that asks for it."""

    name: str
    question: str
    kind: str
    nullable: bool
    rules: dict[str, Any]
    children: tuple["Slot", ...] = ()
    """An object's fields, or an array's one kind of element."""

    @property
    def labels(self) -> list[Any]:
        return self.rules["enum"]

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest allowed number, infinite where the schema gives none."""
        low, high = self.rules.get("minimum", -math.inf), self.rules.get("maximum", math.inf)
        if "exclusiveMinimum" in self.rules:
            low = max(low, math.nextafter(self.rules["exclusiveMinimum"], math.inf))
        if "exclusiveMaximum" in self.rules:
            high = min(high, math.nextafter(self.rules["exclusiveMaximum"], -math.inf))
        if self.kind == "integer" and math.isfinite(high - low):
            return math.ceil(low), math.floor(high)
        return low, high


def read(schema: dict[str, Any], instructions: str) -> Slot:
    """The whole form as an object's slot. What cannot be filled is refused here, before any work."""
    definitions, count = schema.get("$defs", {}), 0

    def slot(name: str, node: dict[str, Any], inherited: str, depth: int, alone: bool) -> Slot:
        nonlocal count
        count += 1
        if depth > DEEPEST or count > MOST_FIELDS:
            raise _unfit(name, f"a form may have {MOST_FIELDS} fields, nested {DEEPEST} deep")
        rules, nullable = _resolve(name, node, definitions)
        question = " ".join(rules.get("description", "").split()) if depth else ""
        question = question or (inherited if alone else f"{inherited} ({name.replace('_', ' ')})")
        kind = "enum" if "enum" in rules else rules.get("type")
        children: tuple[Slot, ...] = ()
        if kind == "object" and (fields := rules.get("properties")):
            single = len(fields.keys() - {"reasoning"}) == 1
            children = tuple(slot(key, field, question, depth + 1, single) for key, field in fields.items())
        elif kind == "array" and rules.get("items"):
            children = (slot(name, rules["items"], question, depth + 1, True),)
        elif kind not in ("enum", "boolean", "integer", "number", "string"):
            raise _unfit(name, "it has no single declared type, or no declared fields or elements")
        if kind == "enum" and not 0 < len(rules["enum"]) <= MOST_LABELS:
            raise _unfit(name, f"it needs 1 to {MOST_LABELS} labels")
        return Slot(name, question, str(kind), nullable, rules, children)

    first_paragraph = instructions.strip().split("\n\n")[0]
    form = slot("the form", schema, " ".join(first_paragraph.split()), 0, True)
    if form.kind != "object":
        raise _unfit(form.name, "its schema is not an object's")
    return form


def _resolve(name: str, node: dict[str, Any], definitions: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """A node's rules with its reference followed and `null` set apart."""
    rules, nullable = dict(node), False
    if options := rules.pop("anyOf", None):
        others = [option for option in options if option.get("type") != "null"]
        if len(others) != 1:
            raise _unfit(name, "it is a union of several types")
        rules, nullable = others[0] | rules, len(options) > 1
    if reference := rules.pop("$ref", None):
        if (key := reference.removeprefix("#/$defs/")) not in definitions:
            raise _unfit(name, f"its schema refers to the undefined {reference}")
        rules = definitions[key] | rules
    if "const" in rules:
        rules["enum"] = [rules["const"]]
    if None in rules.get("enum", ()):
        rules["enum"], nullable = [label for label in rules["enum"] if label is not None], True
    if unmet := [keyword for keyword in UNMET if keyword in rules]:
        raise _unfit(name, f"it cannot keep to '{unmet[0]}'")
    return rules, nullable


def _unfit(name: str, reason: str) -> Unfit:
    return Unfit(f"The embedded model cannot fill '{name}': {reason}. Simplify the field, or use a larger model.")
