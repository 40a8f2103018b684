import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.proportion import confint_proportions_2indep

from harness.catalog.experiments._denial.risk_difference import (
    POOLED,
    POPULATION,
    WITHIN,
    mantel_haenszel,
    risk_differences,
)


def rows(*strata):
    """Each stratum as yeses and n in arm 1, then in arm 0."""
    return pd.DataFrame(
        {"model": model, "themed": arm, "y": int(place < yes)}
        for model, counts in enumerate(strata)
        for arm, (yes, n) in ((1, counts[:2]), (0, counts[2:]))
        for place in range(n)
    )


def estimates(table):
    return risk_differences(table, "y").set_index("estimate")


def test_both_differences_match_statsmodels_where_pooling_reverses_the_sign():
    table = rows((81, 87, 234, 270), (192, 263, 55, 80), (3, 5, 0, 0))
    found = estimates(table)
    pooled = confint_proportions_2indep(276, 355, 289, 350, method="newcomb")
    assert found.loc[POOLED, ["low", "high"]].tolist() == pytest.approx(pooled)
    # Least squares with a term for each stratum weights the strata as Mantel and Haenszel do.
    fit = smf.ols("y ~ themed + C(model)", table).fit(cov_type="HC0")
    assert found.loc[WITHIN, "delta"] == pytest.approx(fit.params["themed"])
    assert found.loc[WITHIN, ["low", "high"]].tolist() == pytest.approx(
        fit.conf_int().loc["themed"].tolist(), abs=0.004
    )
    assert found.loc[POOLED, "delta"] < 0 < found.loc[WITHIN, "delta"]
    assert found.loc[WITHIN, ["n_themed", "n_other"]].tolist() == [350, 350]
    assert "20 models" in found.loc[POPULATION, "no_interval_reason"]


@pytest.mark.parametrize(
    ("strata", "size", "base", "effect"), [(60, 4, 0.1, 0.05), (3, 20, 0.3, 0.2), (4, 20, 0.05, 0)]
)
def test_the_interval_within_strata_covers(strata, size, base, effect):
    random, covered = np.random.default_rng(1), []
    for _ in range(600):
        n_a, n_b = random.integers(1, 2 * size, size=(2, strata)).astype(float)
        rate = base * random.uniform(0.5, 1.5, strata)
        yes_a, yes_b = random.binomial(n_a.astype(int), rate + effect), random.binomial(n_b.astype(int), rate)
        _, low, high = mantel_haenszel(yes_a, n_a, yes_b, n_b)
        covered += [] if np.isnan(low) else [low <= effect <= high]
    assert 0.92 <= np.mean(covered) <= 0.985


def test_strata_that_disagree_widen_the_interval_for_strata_like_them():
    found = estimates(rows(*[(18, 20, 2, 20), (2, 20, 18, 20)] * 15))
    # Thirty differences of plus or minus 0.8 have a standard error of 0.8 / sqrt(30).
    assert found.loc[POPULATION, "high"] == pytest.approx(1.96 * 0.8 / 30**0.5, abs=0.04)
    assert found.loc[WITHIN, "high"] < 0.1


def test_no_interval_has_zero_width_and_missing_rows_are_counted():
    table = rows((0, 5, 0, 5), (5, 5, 5, 5)).astype(float)
    table.loc[0, "y"], table.loc[1, "themed"], table.loc[2, "model"] = np.nan, np.nan, np.nan
    found = estimates(table).loc[WITHIN]
    assert np.isnan(found["low"]) and found["no_interval_reason"] == "the score varies within no model"
    assert (found["delta"], found["n_themed"], found["missing"]) == (0, 7, 3)
