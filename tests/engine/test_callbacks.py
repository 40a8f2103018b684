"""A user's DSPy callbacks, beside the one that refuses foreign LMs."""

import dspy
from dspy.utils.callback import BaseCallback

import harness
from support.designs import probe


class Watcher(BaseCallback):
    def __init__(self):
        self.models = []

    def on_lm_start(self, call_id, instance, inputs):
        self.models.append(instance.model)


def test_a_users_callback_sees_each_call_to_the_subject(server):
    watcher, design = Watcher(), probe(turns=["One.", "Two."])
    with dspy.context(callbacks=[watcher]), harness.connect(model=server.model()):
        design(design.items[0])
    assert watcher.models == ["openai/subject"] * 2
