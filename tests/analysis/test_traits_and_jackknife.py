import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness

MODELS = [f"m{number}" for number in range(24)]


@pytest.fixture
def scores():
    return pd.DataFrame({"model": MODELS, "score": np.random.default_rng(0).normal(np.arange(24) / 10).round(1)})


def test_trait_tests_agree_with_scipy(scores):
    traits = pd.DataFrame({"model": MODELS, "size": np.arange(24) // 2, "kind": np.repeat(["x", "y", "z"], 8)})
    size, kind = harness.trait_tests(scores, traits.iloc[::-1], "score").to_dict("records")
    assert (size["statistic"], size["p"]) == pytest.approx(tuple(stats.spearmanr(traits["size"], scores["score"])))
    assert (kind["statistic"], kind["p"]) == pytest.approx(
        tuple(stats.kruskal(*scores["score"].to_numpy().reshape(3, 8)))
    )
    assert (size["test"], kind["test"], kind["note"]) == ("Spearman", "Kruskal-Wallis", "")
    assert min(size["p_adjusted"], kind["p_adjusted"]) == pytest.approx(2 * min(size["p"], kind["p"]))


def test_tiny_groups_are_named_and_get_the_exact_p():
    scores = pd.DataFrame({"model": MODELS[:6], "score": range(6)})
    traits = pd.DataFrame({"model": MODELS[:6], "kind": list("aabbbb"), "size": range(6)})
    kind, size = harness.trait_tests(scores, traits, "score").to_dict("records")
    # Two of the ways to pick two of six are this extreme; chi-squared would say 0.064.
    assert kind["p"] == pytest.approx(2 / len(list(itertools.combinations(range(6), 2))), abs=0.01)
    assert kind["note"].startswith("tiny groups") and kind["note"].endswith("b, a")
    assert size["p"] == pytest.approx(2 / 720, abs=0.002)


def test_a_spreadsheet_of_traits_is_read_as_people_write_it(scores, tmp_path, caplog):
    lines = [f" {m} ;{n},5;{2000 + n}-03;{['none', 'LoRA', 'lora '][n % 3]};{m}" for n, m in enumerate(MODELS[2:])]
    path = tmp_path / "traits.csv"
    path.write_text("\r\n".join(["Model;size;released;tuning;url", *lines, "m1;;n/a;;"]), encoding="utf-8-sig")
    found = harness.trait_tests(scores, path, "score").set_index("trait")
    rho = stats.spearmanr(range(22), scores["score"][2:]).statistic
    assert found.loc[["size", "released"], "statistic"].tolist() == pytest.approx([rho, rho])
    assert "n=14" in found.loc["tuning", "groups"] and "none: " in found.loc["tuning", "groups"]
    assert "group of its own" in found.loc["url", "note"] and set(found["missing"]) == {2}
    assert "no row for m0" in caplog.text


def test_amounts_that_are_read_as_categories_are_pointed_out(scores, caplog):
    traits = pd.DataFrame({"model": MODELS, "size": np.repeat(["8B", "70B"], 12), "line": ["gpt-4", "o3"] * 12})
    size, line = harness.trait_tests(scores, traits, "score").to_dict("records")
    assert size["test"] == "Kruskal-Wallis" and "if values such as '8B' are amounts" in size["note"]
    assert line["note"] == "" and caplog.text.count("read as categories") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model,size\nm0,7\nm1,8\nm2,70B\n", "row 4"),
        ("model,size\nm0,7\nm0,8\n", "is there twice"),
        ("model,released\nm0,2024-01-02\nm1,spring\n", "is not a date"),
        *[
            (f"model,released\nm0,{date}\nm1,{date}\n", "is not a date in ISO form")
            for date in ["7/18/2024", "18.07.2024", "2024/07/18", "18 Jul 2024", "Jul-24", "March 2025"]
        ],
        ("name,size\nm0,7\n", "no column 'model'"),
        ("model\nm0\n", "has no trait"),
    ],
)
def test_a_mistake_in_the_traits_is_named(scores, tmp_path, text, message):
    (tmp_path / "traits.csv").write_text(text)
    with pytest.raises(harness.InputError, match=message):
        harness.trait_tests(scores, tmp_path / "traits.csv", "score")


def test_the_jackknife_of_a_mean_is_the_t_test_on_item_means():
    values = np.random.default_rng(0).normal(0.3, size=(12, 1)) + np.array([[-0.1, 0, 0.1]])
    table = pd.DataFrame({"item": np.repeat(np.arange(12), 3), "value": values.ravel()})
    [found] = harness.jackknife(table, lambda rows: rows["value"].mean()).to_dict("records")
    expected = stats.ttest_1samp(values.mean(axis=1), 0)
    assert (found["low"], found["high"], found["p"]) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )
    assert found["n"] == 12


def test_the_jackknife_of_a_correlation_is_close_to_fishers_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"x": x, "y": x + noise}).rename_axis("model")
    found = harness.jackknife(table, lambda rows: rows["x"].corr(rows["y"]), "model", correlation=True).iloc[0]
    assert (found["low"], found["high"]) == pytest.approx(stats.pearsonr(x, x + noise).confidence_interval(), abs=0.015)


def test_the_jackknife_says_why_it_has_no_interval():
    table = pd.DataFrame({"flat": 1.0, "lone": [2.0, *[np.nan] * 4], "absent": np.nan}).rename_axis("item")
    found = harness.jackknife(table, pd.DataFrame.mean)
    assert found["low"].isna().all() and found["statistic"].tolist() == ["flat", "lone", "absent"]
    for reason, words in zip(
        found["no_interval_reason"], ["too few items differ", "single item", "undefined"], strict=True
    ):
        assert words in reason
    assert harness.jackknife(table.head(3), len)["no_interval_reason"][0] == "an interval needs 4 items"
