import pandas as pd
import pytest

import harness


def test_ranks_are_shared_where_intervals_overlap():
    scores = {"low": [10, 20] * 20, "high": [80, 90] * 20, "close": [78, 88] * 20, "lone": [99], "none": [None]}
    table = pd.DataFrame([(name, value) for name, values in scores.items() for value in values], columns=["m", "s"])
    board = harness.leaderboard(table, "s", "m", scale=(0, 100)).set_index("m")
    assert board["mean"].dropna().to_dict() == {"lone": 99, "high": 85, "close": 83, "low": 15}
    assert board["rank"].dropna().to_dict() == {"high": 1, "close": 1, "low": 3}
    assert board.loc["none", ["n", "missing", "no_interval_reason"]].tolist() == [0, 1, "there are no scores"]


def test_a_score_off_the_scale_is_refused():
    with pytest.raises(harness.InputError, match="off the scale of 0 to 1"):
        harness.leaderboard(pd.DataFrame({"m": ["a", "a"], "s": [0, 2]}), "s", "m", scale=(0, 1))
