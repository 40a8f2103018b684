"""What judge models made of the models' replies side by side: the blind ranking and the two forced choices."""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._koans.battery import OVER_KOANS, Battery, by_koan
from harness.catalog.experiments._shared.scores import of
from harness.catalog.experiments._shared.tables import rank_correlations, with_intervals

_RANKING = "blind_ranking"
_ELO = (
    "Bradley-Terry ratings on the Elo scale average 1500, and 400 points are odds of ten to one. Intervals are 95%, on "
    "koans like these."
)


def sections(battery: Battery) -> Iterator[harness.Section]:
    if battery.comparisons.empty:
        return
    ratings = harness.ratings(battery.comparisons, by="condition")
    if (battery.charted(ratings)["condition"] == battery.baseline).any():
        yield _overview(battery, ratings)
    yield harness.Section(
        "Ratings under every judge model and condition",
        f"{_ELO} n counts groups of replies, each once however often it was shown.",
        table=ratings,
        file="ratings",
    )
    if len(battery.models) > 2:
        yield _rating_agreement(battery, ratings)

    found = harness.rankings(battery.run)
    if len(agreement := found.agreement[found.agreement["judge"] == _RANKING]):
        yield harness.Section(
            "Blind ranking: agreement between judge models",
            "Spearman's rho, with a 95% interval, between the orders in which two judge models put the models "
            "(n counts models), and between their rankings of one group of replies (n counts koans).",
            table=agreement.reset_index(drop=True),
            file="rank_agreement",
        )
        yield harness.Section(
            "Blind ranking: disagreement per model",
            "A reply's standing is the share of its rivals that it was put above. The variance is that of one reply's "
            f"standing between judge models. {OVER_KOANS}",
            table=found.disagreement[found.disagreement["judge"] == _RANKING].reset_index(drop=True),
            file="rank_disagreement",
        )
    related = len(found.favouritism) > 0
    yield harness.Section(
        "Does a judge model favour its own family?",
        "The gap is how much higher it puts its family's replies than judge models of other families do, as a share of "
        f"the rivals beaten. The adjusted gap is less what it gives other models of like standing. {OVER_KOANS}"
        if related
        else "By their names, no judge model with a usable verdict is of the same family as a subject.",
        table=found.favouritism if related else None,
        file="favouritism" if related else None,
    )
    yield harness.Section(
        "Liking for the first position",
        "The share of its rivals that the reply shown first was put above: 0.5 for a judge model that ignores it. "
        "Shuffling and asking in both orders keep such a liking from favouring a model, but it pulls the ratings "
        f"together. {OVER_KOANS}",
        table=found.position,
        file="position",
    )


def _overview(battery: Battery, ratings: pd.DataFrame) -> harness.Section:
    rows = battery.charted(ratings)
    rows = rows[rows["condition"] == battery.baseline]
    rows = rows.assign(shown=with_intervals(rows[["rating", "low", "high"]], ".0f"))
    table = rows.pivot(index="model", columns="judge", values="shown").reindex(rows["model"].unique())
    return harness.Section(
        f"Ratings from the blind ranking and the forced choices, under {battery.baseline}",
        f"By `{rows['judge_model'].iloc[0]}`; ratings.csv has every judge model, and each rating's n. {_ELO}",
        table=table.reset_index().rename_axis(columns=None),
        chart=harness.charts.estimates(rows, value="rating", by="model", group="judge", reference=1500),
        headline=True,
    )


def _rating_agreement(battery: Battery, ratings: pd.DataFrame) -> harness.Section:
    composites = battery.for_each(lambda rows: by_koan(rows).mean().rename("rating").reset_index(), battery.conditions)
    both = pd.concat([ratings, composites.assign(judge="composite")]).dropna(subset="rating")
    # A panel's composite stands under each judge model, and would agree with itself.
    one_composite = of(battery.run.scores(), "koan_composite")["judge_model"].nunique() == 1
    parts = []
    for condition, rows in both.groupby("condition"):
        wide = rows.pivot(index="model", columns=["judge", "judge_model"], values="rating")
        sources = pd.DataFrame(list(wide.columns), columns=["judge", "judge_model"])
        table = rank_correlations(wide.set_axis(sources.index, axis=1))
        a, b = (sources.loc[table.pop(side)].add_suffix(f"_{side}").reset_index(drop=True) for side in "ab")
        alike = (a.to_numpy() == b.to_numpy()).any(axis=1)
        if one_composite:
            alike = alike & ((a["judge_a"] != "composite") | (b["judge_b"] != "composite")).to_numpy()
        parts.append(pd.concat([pd.DataFrame({"condition": [condition] * len(table)}), a, b, table], axis=1)[alike])
    return harness.Section(
        "How the ratings agree between judge models and with the composite",
        "Spearman's rho over the models (n), with a 95% interval: one question under two judge models, and two "
        "questions under one. All rest on the same replies.",
        table=pd.concat(parts, ignore_index=True),
        file="rating_agreement",
    )
