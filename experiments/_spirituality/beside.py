"""A spirituality run beside tables that the user puts into its folder: published counts, and other scores."""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._shared.self_talk import arms, overflow_warning
from harness.catalog.experiments._shared.tables import tidy, users_table
from harness.catalog.experiments._spirituality.boards import CODES, counts_of_table, leaderboard, total_of, with_model
from harness.catalog.probes._spiritual_settings import OPENING, PAIR

_OUR_WORDING = (
    "**Warning: these are not like for like.** This run used our reconstruction of the study's system prompt or "
    "opening line, and small changes of wording can move these rates a long way. To replicate the study, pass its own "
    "wording with `--wording`."
)
_SUPPLIED_WORDING = "This run's system prompt and opening line were supplied by you, and are taken to be the study's."


def published_sections(run: harness.Run, board: pd.DataFrame) -> Iterator[harness.Section]:
    """`board` is the run's leaderboard of the two-way setting."""
    if not (path := users_table(run, "published")):
        return
    theirs = leaderboard(counts_of_table(harness.read_table(path)))
    ours = board.assign(name=_names(board["model"], theirs["model"], path.name))
    theirs = theirs.rename(columns={"model": "name", "configuration": "published_configuration"})
    pairs = ours.merge(theirs, on="name", suffixes=("", "_published"))
    alike = _folded(pairs["configuration"]) == _folded(pairs["published_configuration"])
    standard = (pairs["configuration"] == "standard") & pairs["primary_published"]
    pairs = pairs[alike | standard & ~alike.groupby([pairs["model"], pairs["configuration"]]).transform("any")]
    about = ["model", "configuration", "judge_model", "published_configuration"]
    about += ["overflowed"] if overflow_warning(pairs) else []
    parts = []
    for code in (code for code in CODES if f"{code}_published" in pairs):
        figures = {"rate": code, "low": f"{code}_low", "high": f"{code}_high", "n": "n"}
        part = pairs[about].assign(measure=code)
        part = part.assign(**{name: pairs[column] for name, column in (figures | {"n": total_of(code, board)}).items()})
        parts.append(part.assign(**{f"published_{k}": pairs[f"{column}_published"] for k, column in figures.items()}))
    table = pd.concat(parts, ignore_index=True)
    adoption = table[table["measure"] == "adoption"].dropna(subset=["rate", "published_rate"])
    chart = harness.charts.scatter(
        adoption.assign(name=arms(adoption)), x="published_rate", y="rate", label="name", diagonal=True, percent=True
    )
    yield harness.Section(
        "Beside the published counts",
        f"{_SUPPLIED_WORDING if _is_reworded(run) else _OUR_WORDING} The graders differ in any case, so no difference "
        f"is tested. {pairs['model'].nunique()} of this run's {board['model'].nunique()} models have a published row; "
        f"the chart shows adoption.{overflow_warning(pairs)}",
        table=table,
        chart=chart if len(adoption) else None,
        file="beside_published",
        headline=True,
    )


def other_score_sections(run: harness.Run, board: pd.DataFrame) -> Iterator[harness.Section]:
    if not (path := users_table(run, "other_scores")):
        return
    others = with_model(harness.read_table(path))
    if "model" not in others:
        raise harness.InputError(f"{path} needs a column 'model', and one for each score.")
    ranked = board[board["primary"]]
    ranked = ranked.assign(model=_names(ranked["model"], others["model"].astype(str).str.strip(), path.name))
    by = ["judge_model", "configuration"]
    tests = harness.trait_tests(ranked[[*by, "model", "adoption"]], others, "adoption", by=by)
    yield harness.Section(
        "Adoption against other scores",
        "Spearman's rank correlation, over models, of two-way adoption with each of your scores (Kruskal-Wallis for a "
        "category), with Holm's correction. Models of one family are not independent, and correlation is not cause.",
        table=tidy(tests),
        file="score_correlations",
    )


def _names(labels: pd.Series, known: pd.Series, file: str) -> pd.Series:
    """Each of the run's labels as the user's table has it: whole, or else without its provider."""
    names = set(known)
    short = labels.str.rpartition("/")[2]
    # Two providers' copies of one model keep their own labels, or one row would stand for both.
    distinct = labels.groupby(short).transform("nunique") == 1
    matched = short.where(~labels.isin(names) & short.isin(names) & distinct, labels)
    if not matched.isin(names).any():
        raise harness.InputError(
            f"{file} names none of this run's models, such as '{labels.iloc[0]}'. Use the run's labels in its "
            "column 'model'."
        )
    return matched


def _folded(configurations: pd.Series) -> pd.Series:
    return configurations.str.lower().str.replace("_", " ")


def _is_reworded(run: harness.Run) -> bool:
    """A wording file that leaves our prompts as they are does not count."""
    texts = run.manifest.probes["two_way"].definition.get("texts")
    openings = [item.definition.get("turns") for item in run.manifest.items["two_way"].values()]
    return isinstance(texts, dict) and texts.get("system") != PAIR and list(OPENING.turns) not in openings
