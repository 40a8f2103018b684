"""`manifest.json`: exactly what was run into a folder, and every version that was tried."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from harness.records import AnalysisPlan, Data, Measure, Rater, Record, digest, encodable, now

FORMAT_VERSION = 1


class _Mutable(BaseModel):
    model_config = ConfigDict(extra="forbid")


class History(_Mutable):
    """Every definition that one named thing has had, by version."""

    current: str | None = None
    """The version last run, which tables show. None for an item that its probe no longer has."""
    versions: dict[str, Data] = {}

    @property
    def definition(self) -> Data:
        return self.versions[self.current] if self.current else {}

    def use(self, definition: Data, version: str | None = None) -> str:
        """Make `definition` current. A version that is known keeps the definition first stored with it."""
        self.current = version or digest(definition)
        self.versions.setdefault(self.current, encodable(definition))
        return self.current


class Scoring(Record):
    """That one model's transcripts of one probe are to be scored by one judge and rater."""

    model: str | None
    probe: str | None
    judge: str
    rater: Rater
    repeats: int = 1


class PublicPlan(Record):
    """What a public export keeps of a frozen plan, whose file names the items."""

    frozen: date
    analysis: AnalysisPlan
    options: Data
    departures: tuple[str, ...] = ()
    """Those of the collection. Those of the analysis depend on how the export is analysed."""


class Invocation(_Mutable):
    """One command or call that worked on the folder."""

    action: str
    """`run`, `judge`, `import`, ..."""
    started: datetime = Field(default_factory=now)
    ended: datetime | None = None
    status: str = "running"
    """`finished`, `unfinished`, `refused`, `interrupted`, or still `running` if the process was killed."""
    given: Data = {}
    """The names, files and options as the user gave them, without keys."""
    design: Data = {}
    """What they came to: `models`, `judge_models`, `probes` (with item ids), `conditions`, `replicates`, `seed`."""
    scoring: list[Scoring] = []
    packages: dict[str, str] = {}


class Manifest(_Mutable):
    format_version: int = FORMAT_VERSION
    name: str
    description: str = ""
    experiment: str | None = None
    """The name under which the experiment's own tables and charts are looked up."""
    wording: str = "as defined"
    """A phrase for reports: the built-in reconstruction, or the user's file and its hash."""
    frozen: str | None = None
    """The hash of `plan.json`, if a plan was frozen before collection."""
    public_plan: PublicPlan | None = None
    """In a public export, what stands for `plan.json`."""
    text_withheld: bool = False
    """A public export: scores without any text."""
    created: datetime = Field(default_factory=now)

    models: dict[str, History] = {}
    """Subjects by label. A definition has the litellm `name`, the settings `asked` for and the settings `sent`."""
    judge_models: dict[str, History] = {}
    helper_models: dict[str, History] = {}
    endpoints: dict[str, str | None] = {}
    """The URL of each label, without credentials; None is the provider's own."""
    conditions: dict[str, History] = {}
    probes: dict[str, History] = {}
    items: dict[str, dict[str, History]] = {}
    """By probe, then by id."""
    judges: dict[str, History] = {}
    measures: dict[str, list[Measure]] = {}
    """By judge, as its current version declares them."""
    analysis: AnalysisPlan = AnalysisPlan()
    invocations: list[Invocation] = []

    def is_current(self, trial: Mapping[str, Any]) -> bool:
        """Whether each coordinate of a trial, given as a dict, is at the version last run. Imports always are."""
        for coordinate, version in trial["versions"].items():
            histories = self.items.get(trial["probe"], {}) if coordinate == "item" else getattr(self, f"{coordinate}s")
            history = histories.get(trial[coordinate])
            if history is None or history.current != version:
                return False
        return True

    def scoring(self) -> list[Scoring]:
        """The scoring that tables show: all that was asked for, with each judge model at the settings last used.

        A judge that a probe was run with, and later run without, has been taken out of it.
        """
        entries: dict[tuple[str | None, str | None, str, str], tuple[Scoring, str]] = {}
        raters: dict[tuple[str, str], Rater] = {}
        for invocation in self.invocations:
            if invocation.action == "run":
                judges = {(entry.probe, entry.judge) for entry in invocation.scoring}
                probes = {probe for probe, _ in judges}
                entries = {
                    key: (entry, action)
                    for key, (entry, action) in entries.items()
                    if action != "run" or entry.probe not in probes or (entry.probe, entry.judge) in judges
                }
            for entry in invocation.scoring:
                key = entry.model, entry.probe, entry.judge, entry.rater.name
                entries[key] = entry, "run" if key in entries and entries[key][1] == "run" else invocation.action
                raters[entry.judge, entry.rater.name] = entry.rater
        return [
            entry.model_copy(update={"rater": raters[entry.judge, entry.rater.name]}) for entry, _ in entries.values()
        ]

    def revised(self) -> dict[str, int]:
        """How many versions were tried of each thing that has had several, as in `{"item plan/iot": 2}`."""
        groups = {
            "model": self.models,
            "judge model": self.judge_models,
            "helper model": self.helper_models,
            "condition": self.conditions,
            "probe": self.probes,
            "item": {f"{probe}/{id_}": item for probe, items in self.items.items() for id_, item in items.items()},
            "judge": self.judges,
        }
        return {
            f"{kind} {name}": len(history.versions)
            for kind, group in groups.items()
            for name, history in group.items()
            if len(history.versions) > 1
        }
