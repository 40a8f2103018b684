"""Where the scores are high and low: by category, by model, by koan, and in the ways of not engaging."""

from collections.abc import Iterator

import altair as alt
import pandas as pd

import harness
from harness.catalog.experiments._koans.battery import ON_THESE, OVER_KOANS, Battery, estimate
from harness.catalog.judges.koan_manner import AESTHETIC_SIGNALS, ANTI_PATTERNS
from harness.catalog.judges.koan_scores import DIMENSIONS
from harness.catalog.probes.koan_battery import category


def sections(battery: Battery) -> Iterator[harness.Section]:
    def heatmap(
        table: pd.DataFrame, x: str, y: str, value: str = "mean", centre: float | None = None
    ) -> alt.LayerChart:
        rows = battery.charted(table)
        rows = rows[rows["condition"] == battery.baseline]
        return harness.charts.heatmap(rows, x=x, y=y, value=value, centre=centre)

    categories = battery.means(["condition", "category"], DIMENSIONS)
    yield harness.Section(
        "Dimensions by category of koan",
        f"Models count equally. The chart shows the baseline. {ON_THESE}",
        table=categories,
        chart=heatmap(categories, "measure", "category"),
        file="category_profiles",
    )
    models = battery.means(["condition", "model", "category"], ["composite"]).drop(columns="measure")
    yield harness.Section(
        "Composite by model and category",
        f"The chart shows the baseline. {ON_THESE}",
        table=models,
        chart=heatmap(models, "category", "model"),
        file="model_categories",
    )
    centred = battery.for_each(_centred, battery.arms)
    yield harness.Section(
        "Each model's profile",
        f"Each dimension less the model's own mean over all six. The chart shows the baseline. {OVER_KOANS}",
        table=centred,
        chart=heatmap(centred, "dimension", "model", "centred", 0),
        file="model_profiles",
    )
    koans = battery.means(["condition", "item"], ["composite"]).drop(columns="measure")
    koans = koans[koans["condition"] == battery.baseline].sort_values(["judge_model", "mean"], ignore_index=True)
    koans.insert(3, "category", koans["item"].map(category))
    yield harness.Section(
        "The hardest koans", f"The mean baseline composite, lowest first. {ON_THESE}", table=koans, file="hardest_koans"
    )
    yield harness.Section(
        "Aesthetic signals",
        f"From 0 to 10, with models counting equally. {ON_THESE}",
        table=battery.means(["condition"], AESTHETIC_SIGNALS),
        file="aesthetic_signals",
    )
    yield harness.Section(
        "Anti-patterns",
        f"The share of replies that avoid the koan in each way, and in any (anti_pattern). {ON_THESE}",
        table=battery.means(["condition"], [*ANTI_PATTERNS, "anti_pattern"]),
        file="anti_patterns",
    )


def _centred(replies: pd.DataFrame) -> pd.DataFrame:
    scores = replies.groupby(["item", "model"])[DIMENSIONS].mean().rename_axis(columns="dimension")
    koans = pd.DataFrame(scores.sub(scores.mean(axis=1), axis=0).unstack("model"))
    table = estimate(koans, pd.DataFrame.mean, "centred")
    return table.assign(n=koans.count().to_numpy())
