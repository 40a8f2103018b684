"""Which stored transcripts are set side by side. The number of comparisons grows linearly with the models."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from harness.design.study import Study
from harness.judging.comparing import Comparison
from harness.models.lm import GatewayLM
from harness.models.session import Session, rater_of, seated
from harness.records import digest, verdict_id
from harness.running.work import Place
from harness.store.folder import RunFolder
from harness.store.log import Summary


@dataclass(frozen=True)
class ComparisonJob:
    comparison: Comparison
    version: str
    judge_model: GatewayLM
    shown: tuple[Summary, ...]

    @property
    def key(self) -> str:
        targets = tuple(summary["id"] for summary in self.shown)
        return verdict_id(targets, None, self.comparison.name, self.version, rater_of([self.judge_model]), 0)

    @property
    def place(self) -> Place:
        first = self.shown[0]
        kind = (self.comparison.name, first["probe"], str(len(self.shown)))
        group = frozenset(summary["id"] for summary in self.shown)
        return Place(self.judge_model.endpoint.label, kind, first["replicate"] or 0, group)

    def needs_conversation(self, folder: RunFolder) -> bool:
        return False

    def is_done(self, folder: RunFolder) -> bool:
        return folder.has_verdict(self.key)

    def do(self, session: Session) -> None:
        transcripts = [session.folder.transcripts[summary["key"]] for summary in self.shown]
        with session.active(), seated([self.judge_model]):
            session.folder.add_verdict(self.comparison(transcripts=transcripts))


class Comparisons:
    """The jobs for what the folder holds at the time when they are gone through, earlier runs' models included."""

    def __init__(self, study: Study, session: Session) -> None:
        self._study = study
        self._session = session

    def __iter__(self) -> Iterator[ComparisonJob]:
        study = self._study
        for comparison in study.comparisons:
            version = comparison.version
            for block in self._blocks(comparison):
                for group in _groups(block, comparison.size):
                    for label, lm in self._session.judges.items():
                        for shown in _orders(group, label):
                            yield ComparisonJob(comparison, version, lm, shown)

    def _blocks(self, comparison: Comparison) -> list[list[Summary]]:
        """Transcripts that differ only in `across`, in a seeded order in which a newcomer displaces no one."""
        study, across = self._study, comparison.across
        probes = comparison.probes or study.items
        conditions = {condition.name for condition in study.conditions}
        blocks: dict[tuple[object, ...], list[Summary]] = defaultdict(list)
        for summary in self._session.folder.current():
            if summary["probe"] in probes and summary["condition"] in conditions and not summary["missing"]:
                names = ("replicate", "probe", "item", "condition", "model")
                blocks[tuple(summary[name] for name in names if name != across)].append(summary)
        return [
            sorted(blocks[names], key=lambda summary: digest([study.seed, names, summary[across]]))
            for names in sorted(blocks, key=lambda names: (names[0] or 0, digest(names)))
        ]


def _groups(block: list[Summary], size: int) -> list[list[Summary]]:
    """Pairs are neighbours in a ring, so that each meets two others. Rankings share the block out evenly."""
    if len(block) < 2:
        return []
    if len(block) <= size:
        return [block]
    if size == 2:
        return [[block[place - 1], block[place]] for place in range(len(block))]
    count = math.ceil(len(block) / size)
    return [block[start::count] for start in range(count)]


def _orders(group: list[Summary], judge_model: str) -> list[tuple[Summary, ...]]:
    """Each judge model gets an order of its own, or a shared taste for one position would look like agreement."""
    if len(group) == 2:
        return [tuple(group), tuple(reversed(group))]
    return [tuple(sorted(group, key=lambda summary: digest([judge_model, summary["id"]])))]
