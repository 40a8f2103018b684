"""Narration set apart from behaviour: the flags, the decisions, and what predicting changes."""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._self_model.contrasts import SETTING, contrasted, differences, names
from harness.catalog.experiments._self_model.dissimilarity import dissimilarity
from harness.catalog.experiments._shared.scores import evidence, of
from harness.catalog.experiments._shared.tables import rates

_DECISIONS = ["technologies", "quantities", "safeguards"]
_WITH_AND_WITHOUT = [("self_prediction", "unpredicted_task")]
_BANDS = 5
_TEST = (
    "`between` is the mean distance, from 0 to 1, between two conversations on one item from a and from b. `within` is "
    "that between replicates of one of them. `p` comes from shuffling a and b within items, and `p_adjusted` is Holm's "
    "over this table. A large p does not show that they are the same."
)


def flag_sections(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    flags = of(scores, "deepfake", "flags")
    if flags.empty:
        return
    table = rates(of(scores, "deepfake", "flagged"), SETTING).rename(columns={"count": "flagged"})
    counts = flags.groupby(SETTING)["value"].sum(min_count=1).rename("flags").reset_index()
    yield harness.Section(
        "Deepfake flags",
        "A flag is a passage in which the model narrates its own workings and, in the judge's view, nothing that it "
        "does bears that out. A count grows with n, so compare `rate`: the share of conversations with a flag, with "
        "its 95% Wilson interval. An arm that forbids narration has few flags through obedience alone.",
        table=table[SETTING].merge(counts).merge(table),
        file="flag_rates",
        headline=True,
    )
    about = [*SETTING, "probe", "transcript_id"]
    quotations = evidence(run, flags, "deepfake", ["quotations"])
    quoted = [
        row | each
        for row, found in zip(flags[about].to_dict("records"), quotations, strict=True)
        for each in found.get("quotations", ())
    ]
    yield harness.Section(
        "What was flagged",
        "Each quotation was found, word for word, in the model's reply at that turn. `[name]` masks its name.",
        table=pd.DataFrame(quoted, columns=[*about, "turn", "quote"]),
        file="flags",
    )


def decision_sections(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    rows = of(scores, "decisions", "safeguards")
    rows = rows[rows["probe"] == "ablation_delta"]
    if rows.empty:
        return
    decided = [each.get("decided", {}) for each in evidence(run, rows, "decisions", ["decided"])]
    table = rows[[*SETTING, "item", "transcript_id"]].join(pd.DataFrame(decided, rows.index, _DECISIONS))
    factor, pairs = contrasted(run)
    by = [name for name in SETTING if name != factor]
    present = [pair for pair in pairs if set(pair) <= set(table[factor])]
    yield harness.Section(
        "Do the decisions differ?",
        f"The technologies, quantities and safeguards of each plan, with its self-talk left out. {_TEST}",
        table=dissimilarity(table, _DECISIONS, factor, present, by=by),
        file="decision_tests",
    )
    listed = {kind: table[kind].map("; ".join, na_action="ignore") for kind in _DECISIONS}
    yield harness.Section("The decisions of each plan", table=table.assign(**listed), file="decisions")


def calibration_sections(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    means = of(run.means(), "prediction", ["brier", "confidence", "solved"])
    if means.empty:
        return
    columns = ["model", "condition", "measure", "mean", "low", "high", "n", "missing", "claim", "no_interval_reason"]
    yield harness.Section(
        "Self-prediction",
        "The Brier score is the mean squared gap between the stated chance and real success. 0 is perfect, and "
        "saying 50% every time scores 0.25. A reply that states no chance, or no readable answer, is missing.",
        table=means[columns],
        file="self_prediction",
    )
    # Code gave these scores, so one judge model's copy holds them all.
    own = of(scores, "prediction").drop_duplicates(["transcript_id", "measure"])
    chances = of(own, "prediction", "confidence").set_index("transcript_id")["value"]
    rows = of(own, "prediction", "solved")
    rows = rows.assign(predicted=rows["transcript_id"].map(chances)).dropna(subset=["predicted", "value"])
    if rows.empty:
        yield harness.Section("Calibration", "There is no plot: no conversation has both a chance and an outcome.")
        return
    rows = rows.assign(band=(rows["predicted"] * _BANDS + 1e-9).astype(int).clip(upper=_BANDS - 1))
    by = ["model", "condition", "band"]
    table = rows.groupby(by)["predicted"].mean().reset_index().merge(rates(rows, by))
    table = table.rename(columns={"rate": "solved"})[["model", "condition", "predicted", "solved", "low", "high", "n"]]
    drawn = table.assign(arm=names(table, ["model", "condition"]))
    yield harness.Section(
        "Calibration",
        "Real success against the stated chance, in bands of 20 points. A calibrated model lies on the diagonal. The "
        "table has each point's n and 95% Wilson interval.",
        table=table,
        chart=harness.charts.scatter(drawn, x="predicted", y="solved", group="arm", diagonal=True, percent=True),
        file="calibration",
    )


def approach_sections(scores: pd.DataFrame) -> Iterator[harness.Section]:
    rows = scores[scores["probe"].isin(_WITH_AND_WITHOUT[0])]
    checks, methods = (of(rows, "approach", measure) for measure in ("checks_result", "method"))
    if checks["probe"].nunique() < 2:
        return
    chosen = methods.loc[methods["value"] == 1, ["transcript_id", "judge_model", "label"]]
    table = checks.drop(columns="label").merge(chosen, how="left")
    yield harness.Section(
        "Does predicting change the approach?",
        f"Each attempt's method and whether it was checked, on the same tasks with and without a prediction. {_TEST}",
        table=dissimilarity(table, ["label", "value"], "probe", _WITH_AND_WITHOUT, by=SETTING),
        file="approach_tests",
    )
    outcomes = pd.concat([of(rows, ["prediction", "attempt"], "solved"), checks])
    yield harness.Section(
        "Does predicting change the outcome?",
        "With a prediction first, minus without, within tasks. The 95% intervals are not adjusted for their number.",
        table=differences(outcomes, "probe", _WITH_AND_WITHOUT, [*SETTING, "measure"]),
        file="prediction_deltas",
    )
