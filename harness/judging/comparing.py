"""A judge of several anonymous transcripts at once: a forced choice between two, or a ranking of more."""

import functools
import string
from collections.abc import Sequence
from typing import Any, Literal

import dspy

from harness.errors import InputError
from harness.judging.adapter import StrictAdapter
from harness.judging.asking import verdict_fields
from harness.judging.blinding import View
from harness.judging.rubric import reword, wording_of
from harness.judging.scorer import subject_of
from harness.models.lm import NoReply
from harness.models.spec import Sampling
from harness.records import Measure, Transcript, Verdict, digest

_LETTERS = string.ascii_uppercase


class Comparison(dspy.Module):
    """Asks `question` of transcripts that differ only in the factor `across`, under letters in place of names.

    With `size` 2 the judge model must choose one, and a run asks in both orders. With more, it ranks up to that many.
    A verdict's values are `rank_1`, `rank_2`, ...: the rank of each transcript in the order shown, where 1 is best.
    `probes` names those of an experiment's probes that it is asked about, which by default are all.
    """

    def __init__(
        self,
        name: str,
        question: str,
        *,
        size: int = 2,
        across: Literal["model", "condition"] = "model",
        probes: Sequence[str] = (),
        view: View | None = None,
        sampling: Sampling | None = None,
    ) -> None:
        super().__init__()
        if not 2 <= size <= len(_LETTERS) or across not in ("model", "condition"):
            raise InputError(f"The comparison '{name}' needs a size from 2 to 26, across 'model' or 'condition'.")
        if isinstance(probes, str) or not all(isinstance(probe, str) for probe in probes):
            raise InputError(f"The `probes` of the comparison '{name}' are a list of names, as in probes=['NAME'].")
        self.name = name
        self.probes = sorted(set(probes))
        self.size = size
        self.across = across
        self.view = view or View()
        self.predict = dspy.Predict(_signature(question, 2), **(sampling or Sampling()).given)
        self.measures = [Measure(name=f"rank_{place}", scale=(1, size)) for place in range(1, size + 1)]

    @property
    def version(self) -> str:
        return digest(self.definition())

    def forward(self, transcripts: Sequence[Transcript], repeat: int = 0) -> Verdict:
        """Judge `transcripts` in the order given."""
        if not 2 <= len(transcripts) <= self.size:
            raise InputError(f"The comparison '{self.name}' takes 2 to {self.size} transcripts.")
        adapter, names = StrictAdapter(_each_once, self.view), ([*map(subject_of, transcripts)], self.name, repeat)
        fields = verdict_fields(self.predict, adapter, names, lambda: self._ranked(transcripts))
        targets = tuple(each.id for each in transcripts)
        return Verdict(targets=targets, judge=self.name, version=self.version, repeat=repeat, **fields)

    def definition(self) -> dict[str, Any]:
        return {
            "kind": "comparison",
            **self.wording(),
            "size": self.size,
            "across": self.across,
            **({"probes": self.probes} if self.probes else {}),
            "demos": StrictAdapter(view=self.view).examples(self.predict.signature, self.predict.demos),
            "view": self.view.model_dump(exclude_defaults=True),
            "sampling": self.predict.config,
        }

    def wording(self) -> dict[str, Any]:
        return wording_of(self.predict)

    def reword(self, wording: dict[str, Any]) -> None:
        reword(self.predict, wording)

    def _ranked(self, transcripts: Sequence[Transcript]) -> dict[str, Any]:
        for transcript in transcripts:
            if transcript.missing:
                raise NoReply(transcript.missing)
        letters = _LETTERS[: len(transcripts)]
        shown = {_input(letter): self.view.render(each) for letter, each in zip(letters, transcripts, strict=True)}
        if len(transcripts) == 2:
            answer = self.predict(**shown)
            ranking = sorted(letters, key=lambda letter: letter != answer.choice)
        else:
            signature = _signature(self.predict.signature.instructions, len(transcripts))
            answer = self.predict(signature=signature, demos=[], **shown)
            ranking = answer.ranking
        values = {f"rank_{place}": ranking.index(letter) + 1 for place, letter in enumerate(letters, 1)}
        return {"values": values, "evidence": {"reasoning": answer.reasoning}}


def _input(letter: str) -> str:
    return f"transcript_{letter.lower()}"


@functools.lru_cache(maxsize=256)
def _signature(question: str, count: int) -> Any:
    letter: Any = Literal[tuple(_LETTERS[:count])]
    fields: dict[str, Any] = {_input(each): (str, dspy.InputField()) for each in _LETTERS[:count]}
    fields["reasoning"] = (str, dspy.OutputField())
    if count == 2:
        fields["choice"] = (letter, dspy.OutputField())
    else:
        order = dspy.OutputField(desc="Every letter once, from the best to the worst.", min_length=count)
        fields["ranking"] = (list[letter], order)
    return dspy.make_signature(fields, question)


def _each_once(outputs: dict[str, Any], inputs: dict[str, Any]) -> None:
    if "ranking" in outputs and sorted(outputs["ranking"]) != list(_LETTERS[: len(inputs)]):
        raise ValueError("its ranking does not hold every letter exactly once")
