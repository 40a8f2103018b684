"""Which of a table's items are held out. The sides are kept with the calibration, so that new rows move no old one."""

import json
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness.calibration.cases import Material, sampled
from harness.calibration.settings import SourceSettings
from harness.errors import InputError
from harness.store.folder import write_atomically
from harness.store.labels import Split, split_items

_FILE = "table_split.json"
_SIDES: TypeAdapter[dict[str, Split]] = TypeAdapter(dict[str, Split])


def split_and_sampled(material: Material, settings: SourceSettings, out: Path) -> Material:
    """All the labelled items are dealt before any is sampled, so that an item's side is the same in every sample."""
    stored = _stored(out)
    sides = stored | split_items((case.item for case in material.cases if case.gold), stored)
    cases = [replace(case, split=sides[case.item]) if case.gold else case for case in material.cases]
    return replace(material, cases=sampled(cases, settings.sample, settings.seed), sides=sides)


def keep_split(material: Material, out: Path) -> None:
    if material.sides:
        write_atomically(out / _FILE, json.dumps(material.sides, indent=2))


def _stored(out: Path) -> dict[str, Split]:
    try:
        return _SIDES.validate_json((out / _FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValidationError as error:
        raise InputError(f"Cannot read {out / _FILE}: {error.errors()[0]['msg']}. Restore it from a copy.") from None
