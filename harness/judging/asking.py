"""Putting one typed question to a judge model. No failure becomes a score."""

from collections.abc import Callable
from typing import Any

import dspy

from harness.errors import InputError
from harness.judging.adapter import StrictAdapter
from harness.models.lm import NoReply
from harness.models.scope import scope
from harness.models.session import rater_of


def verdict_fields(
    predictor: Any, adapter: StrictAdapter, names: tuple[Any, ...], ask: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """A Verdict's rater, calls, and the values and evidence that `ask` gives or the reason for none.

    `ask` calls `predictor`, and its calls are keyed by `names`.
    """
    lm = predictor.lm or dspy.settings.lm
    if lm is None:
        raise InputError("A judge needs a judge model. Call it inside `with harness.connect(judge_model=...):`.")
    result: dict[str, Any] = {"evidence": {}}
    with scope(*names) as calls, dspy.context(adapter=adapter):
        try:
            result = ask()
        except NoReply as failure:
            result["missing"] = failure.missing
    if adapter.rejected:
        result["evidence"]["rejected_attempts"] = adapter.rejected
    return {"rater": rater_of([lm]), "calls": tuple(calls.calls), **result}
