"""Verdicts and gold labels as other programs save them."""

import pandas as pd
import pytest

import harness


def agreement(workdir, gold, verdicts, **settings):
    pd.DataFrame({"id": range(len(gold)), "gold": gold, "said": verdicts}).to_csv(workdir / "given.csv", index=False)
    found = harness.calibrate(workdir / "given.csv", verdicts="said", gold="gold", held_out="pooled", **settings)
    return found.table("agreement")[["agreement", "n", "unusable"]].iloc[0].tolist()


@pytest.mark.parametrize(
    ("gold", "said"),
    [
        (["kind", "curt", "NA"], ["kind", "curt"]),
        (["yes", "no", "NA"], ["TRUE", "FALSE"]),
        (["1.0", "0.0", ""], ["1", "0"]),
        (["3.0", "2.0", ""], ["3", "2"]),
        (["3", "2", ""], ["3.0", "2.0"]),
        (["none", "some", "null"], ["None", "some"]),
    ],
)
def test_spellings_of_one_label_agree_and_an_absent_label_is_none(workdir, gold, said):
    """Of five labelled cases, three are right, one is wrong and one is unusable."""
    labels = [gold[place] for place in (0, 0, 1, 1, 1, 2, 2)]
    verdicts = [said[0], said[0], said[1], said[0], "ERROR", *said]
    assert agreement(workdir, labels, verdicts) == pytest.approx([0.6, 5, 1])


def test_a_verdict_that_is_no_number_is_unusable(workdir):
    found = agreement(workdir, [2, 4, 6, 8], ["2", "6", "ERROR", "11"], scale=(0, 10))
    assert found == pytest.approx([(1 + 0.8) / 4, 4, 2])
