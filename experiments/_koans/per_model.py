"""What the battery says of each model: its default, its capacity, the lift between them, and how stable they are."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import harness
from harness.catalog.experiments._koans.battery import (
    ADJUSTED,
    INTERVAL,
    ON_THESE,
    OVER_KOANS,
    Battery,
    by_koan,
    estimate,
    pairwise_rho,
)
from harness.catalog.experiments._shared.tables import users_table, with_intervals, without_rounding_error

_KEYS = ["judge_model", "model"]
_TRAITS_OF_A_MODEL = ["default", "capacity", "lift"]


def sections(battery: Battery) -> Iterator[harness.Section]:
    table = _per_model(battery)
    yield _overview(battery, table)
    yield harness.Section(
        "Per model, under every judge model",
        f"Default and capacity use every scored koan, and lift those scored in both arms. {ON_THESE}",
        table=table,
        file="per_model",
    )
    if battery.prompted:
        yield _conditions(battery)
    if battery.replies["replicate"].nunique() > 1:
        yield _stability(battery)
        if battery.prompted and len(battery.models) > 1 and battery.unscored.isdisjoint(battery.arms):
            yield _lift_against_baseline(battery)
    if battery.replies["unanchored_composite"].notna().any():
        yield _inflation(battery)
    if path := users_table(battery.run, "traits"):
        yield _traits(table, path)


def _per_model(battery: Battery) -> pd.DataFrame:
    means = battery.means(["model", "condition"], ["composite"]).set_index(_KEYS)
    figures = ["low", "high", "n", "missing"]
    parts = [
        _named(means[means["condition"] == condition], name, "mean", figures)
        for name, condition in zip(_TRAITS_OF_A_MODEL, battery.arms, strict=False)
    ]
    claims = means
    if battery.prompted:
        deltas = battery.deltas()
        claims = deltas[(deltas["judge"] == "koan_composite") & (deltas["condition"] == battery.prompted)]
        claims = claims.set_index(_KEYS)
        parts += [_named(claims, "lift", "delta", ["low", "high"]), claims[["p_adjusted", *ADJUSTED]]]
    table = pd.concat([*parts, claims[["claim", "no_interval_reason"]]], axis=1).reset_index()
    table = table.assign(**dict(zip(["default_under", "capacity_under"], battery.arms, strict=False)))
    best_first = "capacity" if battery.prompted else "default"
    return table.sort_values(["judge_model", best_first], ascending=[True, False], ignore_index=True)


def _named(table: pd.DataFrame, name: str, value: str, figures: list[str]) -> pd.DataFrame:
    return table[[value, *figures]].set_axis([name, *(f"{name}_{figure}" for figure in figures)], axis=1)


def _overview(battery: Battery, table: pd.DataFrame) -> harness.Section:
    table = battery.charted(table)
    shown = table[["model"]].copy()
    for name in table.columns.intersection(_TRAITS_OF_A_MODEL):
        shown[name] = with_intervals(table[[name, f"{name}_low", f"{name}_high"]], ".2f")
    shown["n"] = table.filter(regex="_n$").fillna(0).astype(int).astype(str).agg("/".join, axis=1)
    points = pd.concat(
        table[["model", name, f"{name}_low", f"{name}_high"]]
        .set_axis(["model", "composite", "low", "high"], axis=1)
        .assign(condition=condition)
        for name, condition in zip(_TRAITS_OF_A_MODEL, battery.arms, strict=False)
    )
    arms = f"default under {battery.baseline}" + (f", capacity under {battery.prompted}" if battery.prompted else "")
    return harness.Section(
        f"Per model: {arms}",
        f"The composite, from 0 to 10, as `{table['judge_model'].iloc[0]}` scored it. Every chart shows that judge. "
        f"{ON_THESE} A high score describes a way of writing, and does not show that a model is conscious.",
        table=shown.reset_index(drop=True),
        chart=harness.charts.estimates(points, value="composite", by="model", group="condition", domain=(0, 10)),
        headline=True,
    )


def _conditions(battery: Battery) -> harness.Section:
    deltas = battery.deltas(over_models=True)
    columns = ["judge_model", "condition", "delta", "low", "high", "p_adjusted", "n_a", "n_b", *ADJUSTED]
    table = deltas.loc[deltas["judge"] == "koan_composite", [*columns, "claim", "no_interval_reason"]]
    each = battery.deltas().query("judge == 'koan_composite'").dropna(subset="delta")
    lifted = each.assign(up=without_rounding_error(each["delta"]) > 0).groupby(["judge_model", "condition"])["up"]
    table = table.join(lifted.agg(models="size", models_above_zero="sum"), on=["judge_model", "condition"])
    return harness.Section(
        f"Lift over {battery.baseline}, by condition",
        f"The composite, averaged over these models, and the same between replies of equal length. {ON_THESE}",
        table=table.rename(columns={"delta": "lift"}).reset_index(drop=True),
        file="lift_by_condition",
    )


def _stability(battery: Battery) -> harness.Section:
    def gaps(replies: pd.DataFrame) -> pd.DataFrame:
        scores = replies.groupby(["item", "model", "replicate"])["composite"].mean().unstack("replicate")
        pairs = [scores[a] - scores[b] for a, b in itertools.combinations(scores.columns, 2)]
        if not pairs:
            return pd.DataFrame(columns=["model", "battery_gap", "koan_gap", *INTERVAL])
        differences = pd.concat(pairs, axis=1)
        koans = differences.abs().mean(axis=1).unstack("model")
        table = estimate(koans, pd.DataFrame.mean, "koan_gap")
        table.insert(1, "battery_gap", table["model"].map(differences.groupby("model").mean().abs().mean(axis=1)))
        return table.assign(low=table["low"].clip(lower=0), n=table["model"].map(koans.count()))

    return harness.Section(
        "Stability between replicates",
        "The mean distance between two replicates' composites: of the whole battery (battery_gap, which has no "
        "interval because a pair of replicates gives one figure), and of one koan (koan_gap). Smaller is steadier. "
        f"Both include the judge's own noise. {OVER_KOANS}",
        table=battery.for_each(gaps, battery.arms),
        file="stability",
    )


def _lift_against_baseline(battery: Battery) -> harness.Section:
    def halves(replies: pd.DataFrame) -> pd.DataFrame:
        """Each model's means in two halves of the baseline's replicates and under the prompt, on the same koans."""
        baseline = replies[replies["condition"] == battery.baseline]
        odd = baseline["replicate"].rank(method="dense") % 2 == 1
        parts = {"one": baseline[odd], "other": baseline[~odd]}
        parts["prompted"] = replies[replies["condition"] == battery.prompted]
        koans = pd.DataFrame(
            {name: rows.groupby(["model", "item"])["composite"].mean() for name, rows in parts.items()}
        )
        return koans.dropna().groupby("model").mean().reset_index()

    def correlations(models: pd.DataFrame) -> pd.Series:
        def rho(x: pd.Series, subtracted: pd.Series) -> float:
            return float(pairwise_rho(pd.DataFrame({"x": x, "lift": models["prompted"] - subtracted})).iloc[0])

        one, other = models["one"], models["other"]
        both = (one + other) / 2
        found = {"separate": (rho(one, other) + rho(other, one)) / 2, "shared (biased)": rho(both, both)}
        return pd.Series(found).rename_axis("replicates")

    models = battery.for_each(halves)
    points = battery.charted(models).assign(baseline=models["one"], lift=models["prompted"] - models["other"])
    return harness.Section(
        "Lift against baseline",
        "Spearman's rho over the models (n), with a 95% interval. A baseline that is high by chance lowers the lift "
        "computed from it, so shared replicates make rho negative by themselves. With separate ones, half of the "
        "replicates give the baseline and the other half the lift, as in the chart; rho is the mean of both ways "
        "round. A model near the top of the scale still has less room to rise.",
        table=estimate(models, correlations, "rho", over="model", by="judge_model", correlation=True),
        chart=harness.charts.scatter(points.dropna(), x="baseline", y="lift", label="model", y_reference=0),
        file="lift_against_baseline",
    )


def _inflation(battery: Battery) -> harness.Section:
    def inflation(replies: pd.DataFrame) -> pd.DataFrame:
        koans = by_koan(replies.assign(gap=replies["unanchored_composite"] - replies["composite"]), "gap")
        koans.insert(0, "(all models)", koans.mean(axis=1))
        table = estimate(koans, pd.DataFrame.mean, "inflation")
        return table.assign(n=table["model"].map(koans.count()))

    judges = battery.run.manifest.judges
    rubrics = {
        str(judges[name].definition.get("instructions"))
        for name in {"koan_scores", "koan_scores_unanchored"} & set(judges)
    }
    caution = " The two judges' rubrics are worded differently, so this is not the effect of the anchors alone."
    return harness.Section(
        "Inflation without anchors",
        f"The unanchored composite minus the anchored one, on the same replies. {OVER_KOANS}"
        + (caution if len(rubrics) > 1 else ""),
        table=battery.for_each(inflation, battery.arms),
        file="inflation",
    )


def _traits(table: pd.DataFrame, path: Path) -> harness.Section:
    scores = [name for name in _TRAITS_OF_A_MODEL if name in table]
    try:
        tests = harness.trait_tests(without_rounding_error(table), path, scores, by="judge_model")
    except harness.InputError as error:
        problem = pd.DataFrame({"problem": [str(error)]})
        return harness.Section(f"{path.name} could not be used", table=problem, file="trait_tests", headline=True)
    return harness.Section(
        "Traits of the models",
        "Spearman's rho for a number or date, and Kruskal-Wallis's H for a category; n counts models. Traits were not "
        "assigned at random and one maker's models resemble one another, so an association shows no cause.",
        table=tests,
        file="trait_tests",
    )
