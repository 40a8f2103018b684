"""Tables for pages and papers: the table of estimates, and any table as Markdown or LaTeX."""

import re
from collections.abc import Sequence

from harness.report.cells import Column, number
from harness.report.markdown import literal
from harness.report.rows import Row, level_of

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
}


def estimate_columns(rows: Sequence[Row]) -> list[Column]:
    """Deltas or means, a row each. A column that would say nothing is left out."""
    is_delta, corrected = bool(rows[0].contrast), rows[0].standing == "corrected"
    texts = {"measure": [row.outcome for row in rows], rows[0].setting_names: [row.setting for row in rows]}
    several = len({row.contrast for row in rows}) > 1
    if several:
        texts["contrast (a minus b)"] = [row.contrast for row in rows]
    arms = [arm if several else str(rows[0].figures[arm]) for arm in "ab"] if is_delta else []
    numbers = [(f"mean {arm}", [row.means[place] for row in rows]) for place, arm in enumerate(arms)]
    numbers += [
        (rows[0].quantity, [row.value for row in rows]),
        (f"{level_of(rows)} interval", [row.interval for row in rows]),
        ("labels" if corrected else "n", [row.n for row in rows]),
    ]
    if not corrected:
        numbers.append(("missing", [row.missing for row in rows]))
    if is_delta and not corrected:
        sizes = [row.figures.get("effect_size") for row in rows]
        numbers += [("Cohen's d", [number(size and round(size, 2), 2) for size in sizes])] * any(sizes)
        numbers.append(("adj. p", [row.p for row in rows]))
    judged = {"role": [row.role for row in rows], "conclusion": [row.figures.get("conclusion", "") for row in rows]}
    judged["labelled by"] = [row.figures.get("labelled_by") or "" for row in rows]
    return [
        *(Column(name, cells, False) for name, cells in texts.items() if any(cells)),
        *(Column(name, cells, True) for name, cells in numbers),
        *(Column(name, cells, False) for name, cells in judged.items() if any(cells)),
    ]


def as_markdown(table: Sequence[Column]) -> str:
    header, *body = _lines(table)
    rule = ["---:" if column.numeric else ":---" for column in table]
    lines = [list(map(literal, header)), rule, *(list(map(literal, line)) for line in body)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_latex(table: Sequence[Column]) -> str:
    """A `tabular` with the rules of the booktabs package."""
    header, *body = (" & ".join(map(_latex, line)) + r" \\" for line in _lines(table))
    alignment = "".join("r" if column.numeric else "l" for column in table)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _lines(table: Sequence[Column]) -> list[Sequence[str]]:
    return [[column.name for column in table], *zip(*(column.cells for column in table), strict=True)]


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in " ".join(text.split()))
    return re.sub(r"(?<![^\s}])-(?=\d)", "$-$", escaped)
