"""What a sweep found, from its long table of verdicts."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from harness.calibration import agreement, bias, choice
from harness.calibration.cases import Material
from harness.calibration.scoring import Scored


@dataclass
class Findings:
    material: Material
    path: Path
    status: str = "finished"
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    pooled: bool = False
    """Whether the held-out labels were used with the rest."""
    recommended: str | None = None
    saved: Path | None = None
    """The recommended or tuned judge's file."""
    looks: int | None = None
    """How often the held-out labels have been looked at, where they were this time."""
    marked: bool = False
    """Whether the run's labels were marked as used on the judge."""


def tables_of(verdicts: pd.DataFrame, material: Material) -> dict[str, pd.DataFrame]:
    """Those that have any rows."""
    if verdicts.empty:
        return {}
    scored = Scored.of(verdicts, material.measures)
    tables = {
        "setups": choice.standings(scored),
        "agreement": agreement.with_gold(scored),
        "bias": bias.biases(scored),
        "inflation": bias.inflation(scored),
        "repeatability": agreement.with_itself(scored),
        "between": agreement.between(scored),
        "confusion": agreement.confusion(scored),
        "verdicts": verdicts,
    }
    return {name: table for name, table in tables.items() if not table.empty}


def held_out_table(verdicts: pd.DataFrame, material: Material) -> pd.DataFrame:
    return agreement.with_gold(Scored.of(verdicts, material.measures))


def recommendation(verdicts: pd.DataFrame, material: Material) -> str | None:
    return None if verdicts.empty else choice.recommend(choice.standings(Scored.of(verdicts, material.measures)))
