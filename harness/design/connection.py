"""Calling probes, judges and optimisers by hand, outside a run, through the same gateway."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import Field

from harness.errors import InputError, Refused
from harness.models.session import Roster, Session
from harness.models.spec import Model
from harness.records import Record
from harness.store.folder import RunFolder
from harness.store.validation import checked


class _Models(Record):
    model: Model | None
    judge_models: tuple[Model, ...] = Field(min_length=1)
    helper_model: Model | None


@contextmanager
def connect(
    model: Model | str | None = None,
    judge_model: Model | str | Sequence[Model | str] | None = None,
    helper_model: Model | str | None = None,
    *,
    out: str | Path = "results/notebook",
    same_models: Sequence[str] = (),
) -> Iterator[None]:
    """Within the block, probes talk to `model`, and judges and DSPy's optimisers use `judge_model`.

    Where only one of the two is given it does both jobs, and with neither the embedded model does. Every reply is
    stored under `out`, so that running a cell again replays it.
    """
    judges = judge_model or model or "embedded"
    listed = [judges] if isinstance(judges, str | Model) else list(judges)
    given = checked(_Models, {"model": model, "judge_models": listed, "helper_model": helper_model})
    first = given.judge_models[0]
    roster = Roster.settle([given.model or first], given.judge_models, given.helper_model or first)
    with RunFolder.for_writing(out, Path(out).name) as folder, closing(Session(folder, roster, same_models)) as session:
        folder.save_manifest()
        try:
            with session.active(traces=True):
                yield
        except Refused as refusal:
            raise InputError(str(refusal)) from None
