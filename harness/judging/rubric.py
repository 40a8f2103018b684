"""The words of a predictor, taken out and put back without touching its types."""

from typing import Any

from harness.judging.parsing import description


def wording_of(predictor: Any) -> dict[str, Any]:
    fields = {name: text for name, field in predictor.signature.fields.items() if (text := description(field))}
    return {"instructions": predictor.signature.instructions, **({"fields": fields} if fields else {})}


def reword(predictor: Any, wording: dict[str, Any]) -> None:
    signature = predictor.signature.with_instructions(wording["instructions"])
    for name, text in wording.get("fields", {}).items():
        signature = signature.with_updated_fields(name, desc=text)
    predictor.signature = signature
