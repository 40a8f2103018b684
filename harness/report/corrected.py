"""Estimates corrected for judge error, as a run's reader meets them: tables beside the raw ones, and notes."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.analysis.correction import DEFAULT_WIDTH, FEWEST_LABELS, Width, correct_deltas, correct_means
from harness.analysis.options import CLAIMS, parse_amount
from harness.calibration.looks import count_looks
from harness.errors import InputError
from harness.labelling.checked import samples_of, with_labels
from harness.labelling.rubric import model_judges
from harness.labelling.sample import ARM, RandomSample
from harness.report.cells import ABSENT, counted, listed, number
from harness.report.markdown import literal
from harness.report.rows import Row, level_of, rows_of, whole
from harness.report.section import Section

if TYPE_CHECKING:
    from harness.report.results import Results

_MOST_REMARKS = 6
_OUT_OF_REACH = "more than exist"
_SIDES = {"dev": "development", "held_out": "held-out"}
_ONLY_RAW = ["p", "effect_size", "family", "conclusion", "margin"]


class Corrections:
    """What the random labels say of the judges that have any label."""

    def __init__(self, results: Results, width: Width = DEFAULT_WIDTH) -> None:
        parse_amount(width)
        self._results, self._width = results, width

    @cached_property
    def samples(self) -> dict[str, RandomSample]:
        return samples_of(self._results.folder)

    @cached_property
    def deltas(self) -> pd.DataFrame:
        results = self._results
        raw = results.deltas[results.deltas["judge"].isin(self.samples)].reset_index(drop=True)
        return correct_deltas(raw, self._scores, results.manifest.measures, results.plan, results.options, self._width)

    @cached_property
    def means(self) -> pd.DataFrame:
        results = self._results
        raw = results.means[results.means["judge"].isin(self.samples)].reset_index(drop=True)
        return correct_means(raw, self._scores, results.manifest.measures, results.cells, results.options, self._width)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The run's deltas, or else its means, with the corrected figures in place of the judges' own."""
        results = self._results
        raw, kind, arms = (
            (results.means, "mean", [""]) if results.deltas.empty else (results.deltas, "delta", ["_a", "_b"])
        )
        found = self.means if results.deltas.empty else self.deltas
        found = found.set_axis(raw.index[raw["judge"].isin(self.samples)]).reindex(raw.index)
        sources = {name: f"corrected_{name}" for name in (kind, "low", "high")}
        sources |= {f"mean{arm}": f"corrected{arm}" for arm in arms if arm}
        sources |= {"no_interval_reason": "no_correction_reason", "labelled_by": "labelled_by"}
        table = raw.drop(columns=_ONLY_RAW, errors="ignore").assign(claim=CLAIMS["items"], p_adjusted=None)
        for name, source in sources.items():
            table[name] = found[source]
        for arm in arms:
            table[f"n{arm}"], table[f"missing{arm}"] = found[f"labels{arm}"].fillna(0), 0
        return table.assign(note=found["correction_note"].str.replace("approximate, with", "approximate:"))

    def as_corrected(self, rows: Sequence[Row]) -> list[Row]:
        """Of rows of `estimates`, those whose judge has labels. At least one must have a correction."""
        labelled = [replace(row, standing="corrected") for row in rows if row.figures["judge"] in self.samples]
        if any(row.figures["low"] is not None for row in labelled):
            return labelled
        if self._results.manifest.text_withheld:
            raise InputError("A public export has no corrected estimates. Use the run that it was made from.")
        first = (labelled or rows)[0].figures
        reason = first["no_interval_reason"] if labelled else f"the judge {first['judge']} has no labels"
        advice = self._advice("Label a random sample of each arm", first["judge"])
        raise InputError(f"None of these estimates is corrected for judge error: {reason}.{advice}")

    def as_raw(self, rows: Sequence[Row]) -> list[Row]:
        """Rows of the run's own estimates, marked as raw if a judge of theirs has a correction."""
        judges = self.samples.keys() & {row.figures["judge"] for row in rows}
        if judges and self.estimates.loc[self.estimates["judge"].isin(judges), "low"].notna().any():
            return [replace(row, standing="raw") for row in rows]
        return list(rows)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the name of its file. One that was written before is written again, so that it cannot go stale."""
        folder = self._results.folder.path
        wanted = [kind for kind in ("deltas", "means") if self.samples or (folder / f"corrected_{kind}.csv").exists()]
        return {f"corrected_{kind}": getattr(self, kind) for kind in wanted}

    def sections(self) -> Iterator[Section]:
        for title, table in (("deltas", self.deltas), ("rates and means", self.means)) if self.samples else ():
            if table.filter(regex="^labels").fillna(0).to_numpy().any():
                yield corrected_section(f"Corrected for judge error: {title}", whole(table))

    def unchecked(self) -> Iterator[str]:
        """Which judges' errors are still in the estimates."""
        scored = set(self._results.scores["judge"].unique())
        judges = [judge for judge in model_judges(self._results.manifest) if judge in scored]
        if never := [judge for judge in judges if judge not in self.samples]:
            subject = f"judge {never[0]} was" if len(never) == 1 else f"judges {listed(never)} were"
            yield (
                f"The {subject} never checked against labels in this run. A judge's errors can differ between arms, "
                f"and so bias a delta.{self._advice('To check, label a random sample of each arm', never[0])}"
            )
        for judge in filter(self.samples.__contains__, judges):
            reasons = self.means.loc[self.means["judge"] == judge, "no_correction_reason"]
            if self._results.manifest.text_withheld:
                yield f"The estimates of {judge} are not corrected here: that takes the run that was exported."
            elif reasons.ne("").all():
                yield (
                    f"No estimate of {judge} is corrected for its errors: {reasons.iloc[0]}. Only labels from the "
                    f"random queue count, under the current rubric.{self._advice('To add some', judge)}"
                )

    def contradicted(self) -> Iterator[str]:
        """Where the labels rule out the judge's own figure, on which the finding rests."""
        if not self.samples:
            return
        table, kind = (self.means, "mean") if self.deltas.empty else (self.deltas, "delta")
        rows = [row for row in rows_of(whole(table)) if None not in (row.figures[kind], row.figures["corrected_low"])]
        beyond = [r for r in rows if not r.figures["corrected_low"] <= r.figures[kind] <= r.figures["corrected_high"]]
        if beyond:
            yield (
                f"The finding and the plot rest on the judge's raw scores. For {listed(map(_name, beyond), 4)}, the "
                f"raw {kind} lies outside the interval that is corrected for judge error."
            )

    def left_out(self) -> Iterator[str]:
        """Which random labels do not count or may mislead, and why."""
        for judge, sample in () if self._results.manifest.text_withheld else self.samples.items():
            if sample.spent:
                yield (
                    f"The correction of {judge} leaves out {counted(len(sample.spent), 'labelled transcript')} that "
                    "served, or could have served, to revise or tune it."
                )
            yield from _shortfalls(judge, sample)
            if sample.drawn and (looks := count_looks(self._results.folder.path, judge)) > 1:
                yield (
                    f"{looks} set-ups of {judge} were tried on its held-out labels. If they guided the choice, the "
                    "correction flatters the judge."
                )
            if sample.outdated:
                advice = self._advice("If its measures still mean the same, keep them", judge, "--carry-over")
                yield (
                    f"The correction of {judge} leaves out {counted(len(sample.outdated), 'transcript')} labelled "
                    f"under an earlier version of it.{advice}"
                )
            if sample.waiting:
                yield (
                    f"The labels of {counted(len(sample.waiting), 'transcript')} count for {judge} only once those "
                    "drawn before them are labelled or skipped too. The run has grown, or a sheet had empty rows."
                    + self._advice("The queue starts with those", judge)
                )

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return with_labels(self._results.scores, self.samples)

    def _advice(self, purpose: str, judge: str, *flags: str) -> str:
        if self._results.manifest.text_withheld:
            return ""
        command = shlex.join(["harness", "label", _short(self._results.folder.path), "--judge", judge, *flags])
        return f" {purpose}:\n  {command}"


def _shortfalls(judge: str, sample: RandomSample) -> Iterator[str]:
    """For each side of the split, the arms that have too few unused labels on it."""
    arms = {id_: [each[name] for name in ARM] for id_, each in sample.transcripts.items()}
    varies = [len(set(levels)) > 1 for levels in zip(*arms.values(), strict=True)]
    for side, title in _SIDES.items():
        lacking, spare = {}, {}
        for lane in (lane for lane in sample.lanes if lane.side == side):
            if (count := FEWEST_LABELS - len(sample.settled.intersection(lane.order))) > 0:
                arm = " / ".join(filter(None, compress(arms[lane.ids[0]], varies))) or "the one arm"
                lacking[arm], spare[arm] = count, len(set(lane.order) - sample.settled)
        if lacking:
            exhausted = listed(arm for arm in lacking if spare[arm] < lacking[arm])
            yield (
                f"The correction of {judge} needs {counted(sum(lacking.values()), 'more random label')} on the "
                f"{title} side: {listed(f'{count} in {arm}' for arm, count in lacking.items())}."
                + f" Too few transcripts are left to label there in {exhausted}: run more replicates first."
                * bool(exhausted)
            )


def _short(path: Path) -> str:
    """A report is sent around, so it names no folder above the working directory."""
    path = path.resolve()
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else "RUN"


def corrected_section(title: str, table: pd.DataFrame) -> Section:
    """Deltas or means, the judge's beside the corrected."""
    rows = rows_of(table)
    cells = pd.DataFrame([_cells(row) for row in rows])
    uniform = [name for name in ("contrast", "labelled by") if cells[name].nunique() == 1]
    shown = cells.drop(columns=[*uniform, *(name for name in cells if not cells[name].any())], errors="ignore")
    return Section(title, literal(" ".join(_explanation(rows))), table=shown, headline=True)


def _cells(row: Row) -> dict[str, str]:
    figures, is_delta = row.figures, bool(row.contrast)
    arms = ("_a", "_b") if is_delta else ("",)
    kind = "delta" if is_delta else "mean"
    decimals = len(row.value.partition(".")[2][:3]) or 2
    value, low, high = (number(figures[f"corrected_{end}"], decimals, signed=is_delta) for end in (kind, "low", "high"))
    corrected = figures["corrected_low"] is not None
    more = [figures[f"more_labels{arm}"] for arm in arms]
    return {
        "outcome": row.outcome,
        row.setting_names: row.setting,
        "contrast": row.contrast,
        f"raw {kind}": f"{row.value} {row.interval}" if figures["low"] is not None else row.value,
        f"corrected {kind}": f"{value} [{low}, {high}]" if corrected else "none",
        "labels": "/".join(str(figures[f"labels{arm}"] or 0) for arm in arms),
        "more needed": ABSENT if not corrected else _OUT_OF_REACH if None in more else "/".join(map(str, more)),
        "labelled by": figures["labelled_by"],
    }


def _explanation(rows: list[Row]) -> Iterator[str]:
    def distinct(column: str) -> list[Any]:
        return list(dict.fromkeys(row.figures[column] for row in rows if row.figures[column]))

    if len(contrasts := {row.contrast for row in rows}) == 1 and rows[0].contrast:
        yield f"Each delta is {contrasts.pop()}."
    sources = {"people": "labelled by people"}
    if labelled_by := distinct("labelled_by"):
        yield f"The random sample is {listed(sources.get(each, each) for each in labelled_by)}."
    corrected = [row.figures for row in rows if row.figures["width"]]
    if shares := {round(each["width"] / (each["scale_high"] - each["scale_low"]), 6) for each in corrected}:
        widths = distinct("width")
        width = f"{widths[0]:g}" if len(widths) == 1 else f"{max(shares):.0%} of the scale"
        yield (
            f"A corrected figure is what the labels would give if every transcript had one, with its {level_of(rows)} "
            'interval for the claim "on these items", not adjusted for the number of tests. "More needed" is about '
            f"how many more labels in each arm would narrow it to a width of {width}."
        )
    if any(_cells(row)["more needed"] == _OUT_OF_REACH for row in rows):
        yield (
            f'"{_OUT_OF_REACH.capitalize()}" means that labelling every transcript would not be enough: run more '
            "items or replicates, or accept a wider interval."
        )
    for column, lead in (("no_correction_reason", "No correction"), ("correction_note", "Note")):
        for text in distinct(column)[:_MOST_REMARKS]:
            concerned = [row for row in rows if row.figures[column] == text]
            names = listed(dict.fromkeys(_name(row) for row in concerned), 3)
            yield f"{lead}{f' for {names}' if len(concerned) < len(rows) else ''}: {text}."


def _name(row: Row) -> str:
    return f"{row.outcome} ({row.setting})" if row.setting else row.outcome
