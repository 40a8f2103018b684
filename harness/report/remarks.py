"""The sentences that go under a table of estimates."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from harness.report.cells import is_absent, listed
from harness.report.rows import Row, level_of


def basis(rows: Sequence[Row]) -> str:
    """What the intervals claim, and how the p-values were adjusted."""
    claims = listed(dict.fromkeys(f'"{row.figures["claim"]}"' for row in rows))
    sentence = f"Each {level_of(rows)} interval is for the claim {claims}"
    if rows[0].standing == "corrected":
        return f"{sentence} and is not adjusted for the number of tests."
    families = {row.figures.get("family") for row in rows} - {None}
    if not families:
        return f"{sentence}."
    if "primary" not in families:
        return f"{sentence} and is not adjusted for the number of tests; p is adjusted by Benjamini-Hochberg."
    rest = " over the primary measures and by Benjamini-Hochberg over the rest" if len(families) > 1 else ""
    return f"{sentence} and is not adjusted for the number of tests; p is adjusted by Holm{rest}."


def standing(rows: Sequence[Row]) -> str:
    """Whether the rows are corrected for judge error, and on whose labels. Empty where no correction exists."""
    if rows[0].standing != "corrected":
        return "Raw: not corrected for judge error." if rows[0].standing else ""
    sources = {row.figures["labelled_by"] for row in rows if row.figures["low"] is not None}
    source = sources.pop() if len(sources) == 1 else "partly model-labelled"
    return f"Corrected for judge error by a random sample that is {labelled_by([source])}."


def labelled_by(sources: Iterable[str]) -> str:
    """What a sample is, from the `labelled_by` of corrected estimates."""
    return listed(source.replace("people", "labelled by people") for source in sources)


def remarks(rows: Sequence[Row]) -> list[str]:
    """Each thing that must be said of some rows, once, with the rows that it is about."""
    about: dict[str, list[Row]] = {}
    for row in rows:
        for remark in remarks_on(row):
            about.setdefault(remark, []).append(row)
    return [f"{remark[0].upper()}{remark[1:]} ({_which(members, rows)})." for remark, members in about.items()]


def remarks_on(row: Row) -> Iterator[str]:
    figures = row.figures
    if figures["no_interval_reason"]:
        yield f"no interval: {figures['no_interval_reason']}"
    yield from filter(None, (figures.get("note") or "").split("; "))
    if figures.get("differs"):
        yield "the delta differs between models by more than chance"
    if figures.get("obedience") and row.role == "primary":
        yield "a prompt dictates this measure, so it checks obedience"
    if figures.get("margin") is not None and figures["low"] is not None:
        shown = "shown" if figures["p_equivalence_adjusted"] < 1 - figures["level"] else "not shown"
        yield f"{shown} to lie within a margin of {figures['margin']:g}"


def missing_lines(missing: pd.DataFrame) -> list[str]:
    """`Results.missing` as a line for each reason; judges that lack the same transcripts share one."""
    judges: dict[str, list[str]] = {}
    for (judge, reason), arms in missing.groupby(["judge", "reason"], sort=False):
        counts = [
            f"{count:,}" if is_absent(arm) else f"{count:,} in {arm}"
            for arm, count in zip(arms.iloc[:, 2], arms["transcripts"], strict=True)
        ]
        judges.setdefault(f"{str(reason).replace('_', ' ')}: {listed(counts)}", []).append(str(judge))
    return [f"{line} ({listed(names)})" for line, names in judges.items()]


def _which(members: Sequence[Row], rows: Sequence[Row]) -> str:
    if len(members) == len(rows) > 1:
        return "every row"
    outcomes = dict.fromkeys(row.outcome for row in members)
    if sum(row.outcome in outcomes for row in rows) == len(members):
        return listed(outcomes)
    several = len({row.contrast for row in rows}) > 1
    return listed((f"{row.name} in {row.contrast}" if several else row.name for row in members), limit=4)
