import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness


def records(a, b, item="i"):
    return pd.DataFrame({"x": [*a, *b], "arm": ["a"] * len(a) + ["b"] * len(b), "item": item})


def compare(table, **options):
    return harness.dissimilarity(table, "x", "arm", [("a", "b")], item="item", **options).iloc[0]


@pytest.mark.parametrize(
    ("a", "b", "distance"), [(["p", "q"], {"q", "r"}, 2 / 3), ([], [], 0), (30, 10, 0.5), (0, 0, 0), ("up", "down", 1)]
)
def test_each_type_has_its_distance(a, b, distance):
    assert compare(records([a, a], [b, b]))[["between", "within"]].tolist() == pytest.approx([distance, 0])


def test_p_is_that_of_scipys_exact_test():
    def excess(a, b):
        def mean(xs, ys, pairs):
            return sum(abs(x - y) / (x + y) for x in xs for y in ys) / pairs

        return mean(a, b, len(a) * len(b)) - sum(mean(arm, arm, len(arm) * (len(arm) - 1)) for arm in (a, b)) / 2

    a, b = [1.0, 2.0, 6.0, 3.0], [5.0, 9.0, 4.0, 12.0, 7.0]
    expected = stats.permutation_test((a, b), excess, alternative="greater", vectorized=False)
    assert compare(records(a, b))[["excess", "p"]].tolist() == pytest.approx([expected.statistic, expected.pvalue])


def test_items_that_differ_and_lean_to_one_arm_are_no_effect():
    table = pd.concat([records(["u"] * 8, ["u"] * 2, "first"), records(["v"] * 2, ["v"] * 8, "second")])
    assert compare(table)["p"] == 1


def test_random_arrangements_keep_the_error_rate_and_find_an_effect():
    random = np.random.default_rng(0)

    def p(shift):
        draws = [(random.lognormal(item, size=4), random.lognormal(item + shift, size=4), item) for item in range(3)]
        return compare(pd.concat([records(*draw) for draw in draws]))["p"]

    assert stats.kstest([p(0) for _ in range(60)], "uniform").pvalue > 0.05
    assert p(4) < 0.001


def test_without_replicates_there_is_no_test_and_missing_rows_are_counted():
    found = compare(records([["p"], None], [["q"], ["r"]]))
    assert np.isnan(found["p"]) and found["missing_a"] == 1 and "two replicates" in found["no_interval_reason"]


def test_groups_are_adjusted_together():
    table = pd.concat([records(["u"] * 3, ["v"] * 3).assign(model=name) for name in "mn"])
    found = harness.dissimilarity(table, "x", "arm", [("a", "b")], by="model")
    assert found[["p", "smallest_p", "p_adjusted"]].to_numpy() == pytest.approx(np.array([[0.1, 0.1, 0.2]] * 2))


@pytest.mark.parametrize(("field", "pair"), [("y", ("a", "b")), ("x", ("a", "a")), ("x", ("a", "typo"))])
def test_a_wrong_name_is_refused(field, pair):
    with pytest.raises(harness.InputError):
        harness.dissimilarity(records([1, 2], [3, 4]), field, "arm", [pair])
