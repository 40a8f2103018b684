import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.proportion import confint_proportions_2indep

import harness
from harness.stats.risk_difference import mantel_haenszel


def rows(*strata):
    """Each stratum as yeses and n in arm 1, then in arm 0."""
    return pd.DataFrame(
        {"site": site, "arm": arm, "y": int(place < yes)}
        for site, counts in enumerate(strata)
        for arm, (yes, n) in ((1, counts[:2]), (0, counts[2:]))
        for place in range(n)
    )


def estimates(table):
    return harness.risk_difference(table, "y", "arm", within="site").set_index("estimate")


def test_both_differences_match_statsmodels_where_pooling_reverses_the_sign():
    table = rows((81, 87, 234, 270), (192, 263, 55, 80), (3, 5, 0, 0))
    found = estimates(table)
    pooled = confint_proportions_2indep(276, 355, 289, 350, method="newcomb")
    assert found.loc["pooled", ["low", "high"]].tolist() == pytest.approx(pooled)
    # Least squares with a term for each stratum weights the strata as Mantel and Haenszel do.
    fit = smf.ols("y ~ arm + C(site)", table).fit(cov_type="HC0")
    assert found.loc["within", "delta"] == pytest.approx(fit.params["arm"])
    assert found.loc["within", ["low", "high"]].tolist() == pytest.approx(fit.conf_int().loc["arm"].tolist(), abs=0.004)
    assert found.loc["pooled", "delta"] < 0 < found.loc["within", "delta"]
    assert found.loc["within", ["n_a", "n_b", "strata"]].tolist() == [350, 350, 2]
    assert "20 strata" in found.loc["population", "no_interval_reason"]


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
    assert found.loc["population", "high"] == pytest.approx(1.96 * 0.8 / 30**0.5, abs=0.04)
    assert found.loc["within", "high"] < 0.1


def test_no_interval_has_zero_width_and_missing_rows_are_counted():
    table = rows((0, 5, 0, 5), (5, 5, 5, 5)).astype(float)
    table.loc[0, "y"], table.loc[1, "arm"], table.loc[2, "site"] = np.nan, np.nan, np.nan
    found = estimates(table).loc["within"]
    assert np.isnan(found["low"]) and found["no_interval_reason"] == "the score varies within no stratum"
    assert (found["delta"], found["n_a"], found["missing"]) == (0, 7, 3)


def test_ranks_are_shared_where_intervals_overlap():
    scores = {"low": [10, 20] * 20, "high": [80, 90] * 20, "close": [78, 88] * 20, "lone": [99], "none": [None]}
    table = pd.DataFrame([(name, value) for name, values in scores.items() for value in values], columns=["m", "s"])
    board = harness.leaderboard(table, "s", "m", scale=(0, 100)).set_index("m")
    assert board["mean"].dropna().to_dict() == {"lone": 99, "high": 85, "close": 83, "low": 15}
    assert board["rank"].dropna().to_dict() == {"high": 1, "close": 1, "low": 3}
    assert board.loc["none", ["n", "missing", "no_interval_reason"]].tolist() == [0, 1, "there are no scores"]


def test_values_that_do_not_fit_are_refused():
    table = pd.DataFrame({"site": ["a", "a"], "arm": [0, 1], "y": [0, 2]})
    with pytest.raises(harness.InputError, match="'y' is 2 in row 1"):
        estimates(table)
    with pytest.raises(harness.InputError, match="off the scale of 0 to 1"):
        harness.leaderboard(table, "y", "site", scale=(0, 1))
