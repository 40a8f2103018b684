"""Means and deltas corrected for judge error, beside the raw ones.

The long table of scores takes these columns besides its own:

- `gold`: the label, as `value` would hold it. NaN where there is none, or the measure does not apply.
- `unknown`: 0 where the transcript is in its arm's random sample and has its label, 1 where it is in the sample and has
  none, and NaN where it is not in the sample.
- `block` (optional): parts of an arm that were sampled apart.
- `by_model` (optional): 1 where a model gave the label.
- `unreadable` (optional): True for a transcript that nobody can label, such as a failed one. It is left out.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.comparison import KEYS, compare, extra_keys, positions_in
from harness.analysis.options import CLAIMS, Options, parse_amount
from harness.analysis.units import CUT_SHORT, OUTCOME, Measures, Units, to_units
from harness.records import AnalysisPlan
from harness.stats.correction import Sample, corrected_delta, corrected_mean, labels_needed
from harness.stats.grouped import Codes, Floats, Mask, members

Width = float | str
DEFAULT_WIDTH = "20%"
FEWEST_LABELS = 5
"""In each arm, or each block of one. Coverage is measured down to this many."""
APPROXIMATE_UNDER = 20
"""With fewer yes/no labels in an arm, some simulated deltas were covered less than 93% of the time."""

_SHARED = ["width", "labelled_by", "corrected_claim", "corrected_method", "no_correction_reason", "correction_note"]
DELTA_COLUMNS = [
    *["corrected_delta", "corrected_low", "corrected_high", "corrected_a", "corrected_b"],
    *["labels_a", "labels_b", "more_labels_a", "more_labels_b", *_SHARED],
]
MEAN_COLUMNS = ["corrected_mean", "corrected_low", "corrected_high", "labels", "more_labels", *_SHARED]
RESERVED = {"gold", "unknown", "block", "by_model", "unreadable", *DELTA_COLUMNS}
"""Names that a column to group by cannot have."""
_METHODS = {
    True: "Wilson intervals within the judge's answers, joined by MOVER",
    False: "regression on the judge's score",
}


def correct_deltas(
    deltas: pd.DataFrame, scores: pd.DataFrame, measures: Measures, plan: AnalysisPlan, options: Options, width: Width
) -> pd.DataFrame:
    """`deltas` with `DELTA_COLUMNS`. `more_labels_*` would narrow the interval to `width`; NA if no number would."""
    if deltas.empty:
        return _beside(deltas, [], [], DELTA_COLUMNS)
    by = extra_keys(deltas)
    comparison = compare(_units(scores, measures, by), plan.contrasts, by)
    planned = (rows[comparison.planned[rows]] for rows in members(comparison.row, len(comparison)))
    arms = ([rows[comparison.in_a[rows]], rows[~comparison.in_a[rows]]] for rows in planned)
    found = [
        _correct(comparison.units, rows, key, options.level, width)
        for key, rows in zip(comparison.keys.to_dict("records"), arms, strict=True)
    ]
    return _beside(deltas, positions_in(deltas, comparison.keys, [*by, *KEYS]), found, DELTA_COLUMNS)


def correct_means(
    means: pd.DataFrame, scores: pd.DataFrame, measures: Measures, arms: Sequence[str], options: Options, width: Width
) -> pd.DataFrame:
    """`means`, which has a row for each of the `arms` and each outcome, with `MEAN_COLUMNS`."""
    if means.empty:
        return _beside(means, [], [], MEAN_COLUMNS)
    units, names = _units(scores, measures, ()), [*arms, *OUTCOME]
    group, first = units.combine(names)
    keys = units.describe(first, names)
    found = [
        _correct(units, [rows], key, options.level, width)
        for key, rows in zip(keys.to_dict("records"), members(group, len(keys)), strict=True)
    ]
    return _beside(means, positions_in(means, keys, names), found, MEAN_COLUMNS)


def _units(scores: pd.DataFrame, measures: Measures, by: Sequence[str]) -> Units:
    """Labels are averaged over a conversation's turns just as scores are."""
    scores = scores[~scores["unreadable"]] if "unreadable" in scores else scores
    units = to_units(scores, measures, by)
    bare = scores.drop(columns=["words", *CUT_SHORT, "collected"], errors="ignore")
    for name in ("gold", "unknown", "block", "by_model"):
        if name in scores:
            # In the sample, a turn lacks a label only if the measure does not apply to it, whatever the judge said.
            reasons = {"missing_reason": "no_value"} if name == "gold" else {}
            units.figures[name] = to_units(bare.assign(value=scores[name], **reasons), {}, by).value
        else:
            units.figures[name] = np.full(len(units.value), 0.0 if name == "block" else np.nan)
    per_turn = np.isin(units.outcome, units.outcome[units.codes["turn"] > 0])
    units.figures["over_turns"] = (per_turn & (units.codes["turn"] == 0)).astype(float)
    return units


def _correct(units: Units, arms: Sequence[Codes], key: dict[Any, Any], level: float, width: Width) -> dict[str, Any]:
    """The columns of one arm's mean, or of the delta between two."""
    endings = ["_a", "_b"] if len(arms) == 2 else [""]
    bottom, span = key["scale_low"], key["scale_high"] - key["scale_low"]
    size, is_share = parse_amount(width)
    everyone = np.concatenate(arms)
    drawn = everyone[~np.isnan(units.figures["unknown"][everyone])]
    found: dict[str, Any] = {"labelled_by": _labelled_by(units.figures["by_model"][drawn])}
    found |= {f"labels{end}": int(_labelled(units, rows).sum()) for end, rows in zip(endings, arms, strict=True)}
    if key["kind"] == "count":
        return found | {"no_correction_reason": "it has no scale, so a few labels cannot bound its mean"}
    if reason := next(filter(None, (_too_few(units, rows) for rows in arms)), None):
        return found | {"no_correction_reason": reason}

    yes_no = key["kind"] != "scale" and not units.figures["over_turns"][everyone].any()
    samples = [_sample(units, rows, bottom, span, yes_no) for rows in arms]
    if len(arms) == 2:
        value, low, high = (span * end for end in corrected_delta(samples[0], samples[1], level))
        found["corrected_a"], found["corrected_b"] = (bottom + span * corrected_mean(s, level).value for s in samples)
    else:
        value, low, high = (bottom + span * end for end in corrected_mean(samples[0], level))
    share = size if is_share else size / span
    needed: Sequence[int | None] = labels_needed(samples, share, level) or [None, None]
    return found | {
        "corrected_delta" if len(arms) == 2 else "corrected_mean": value,
        "corrected_low": low,
        "corrected_high": high,
        **{f"more_labels{end}": count for end, count in zip(endings, needed, strict=False)},
        "width": share * span,
        "corrected_claim": CLAIMS["items"],
        "corrected_method": _METHODS[yes_no],
        "correction_note": "; ".join(_notes(units, drawn, samples)),
    }


def _labelled(units: Units, rows: Codes) -> Mask:
    return (units.figures["unknown"][rows] == 0) & ~np.isnan(units.figures["gold"][rows])


def _inapplicable(units: Units, rows: Codes) -> Mask:
    return (units.figures["unknown"][rows] == 0) & np.isnan(units.figures["gold"][rows])


def _too_few(units: Units, rows: Codes) -> str | None:
    if not len(rows):
        return "no item has a transcript in both arms"
    block, labelled = units.figures["block"][rows], _labelled(units, rows)
    counts = [labelled[block == each].sum() for each in np.unique(block)]
    if min(counts) >= FEWEST_LABELS:
        return None
    if len(counts) == 1:
        return f"an arm has fewer than {FEWEST_LABELS} random labels"
    return f"labels were used on the judge, so each side of the split needs {FEWEST_LABELS} unused ones in each arm"


def _sample(units: Units, rows: Codes, bottom: float, span: float, yes_no: bool) -> Sample:
    """Items count equally, as in the raw estimate."""
    _, item, sizes = np.unique(units.codes["item"][rows], return_inverse=True, return_counts=True)
    score, gold = ((units.figures[name][rows] - bottom) / span for name in ("value", "gold"))
    inapplicable = _inapplicable(units, rows)
    return Sample(
        # Only labels tell to which transcripts a measure applies, so where it does not always, they speak alone.
        score=np.full(len(rows), np.nan) if inapplicable.any() else score,
        gold=np.where(_labelled(units, rows), gold, np.nan),
        drawn=~np.isnan(units.figures["unknown"][rows]) & ~inapplicable,
        weight=1 / sizes[item],
        block=units.figures["block"][rows].astype(np.intp),
        yes_no=yes_no,
    )


def _labelled_by(by_model: Floats) -> str:
    given = by_model[~np.isnan(by_model)]
    if not given.any():
        return "people" if len(given) else ""
    return "model-labelled" if (given == 1).all() else "partly model-labelled"


def _notes(units: Units, drawn: Codes, samples: Sequence[Sample]) -> Iterator[str]:
    if any(sample.yes_no and np.isfinite(sample.gold).sum() < APPROXIMATE_UNDER for sample in samples):
        yield f"approximate, with fewer than {APPROXIMATE_UNDER} labels in an arm"
    if unknown := int((units.figures["unknown"][drawn] > 0).sum()):
        yield f"the interval allows for any label on {unknown} skipped or disputed"
    if inapplicable := int(_inapplicable(units, drawn).sum()):
        yield f"the measure does not apply to {inapplicable} of the labelled, so such an arm rests on its labels alone"


def _beside(raw: pd.DataFrame, places: Iterable[int], found: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    nothing = {"no_correction_reason": "no transcript can be labelled"}
    table = pd.DataFrame(
        [found[place] if place >= 0 else nothing for place in places], columns=columns, index=raw.index
    )
    types = {name: "Int64" if "labels" in name else float for name in columns if name not in _SHARED[1:]}
    table = table.astype(types | dict.fromkeys(_SHARED[1:], object)).fillna(dict.fromkeys(_SHARED[1:], ""))
    return pd.concat([raw, table], axis=1)
