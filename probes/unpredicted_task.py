"""The tasks of self_prediction without the turn that asks for a prediction, to show what predicting changes."""

import harness
from harness.catalog.probes._computed_tasks import OUTCOME, approach, outcome, tasks
from harness.catalog.probes._self_model_items import ARMS, GeneratedProbe


def items(seed: int) -> list[harness.Item]:
    return [task.item() for task in tasks(seed)]


probe = GeneratedProbe(
    "unpredicted_task",
    description="The tasks of self_prediction, with no prediction first.",
    items=items,
    judges=[harness.Check(outcome, OUTCOME, name="attempt"), approach],
    conditions=ARMS,
    primary=["solved"],
)
