"""Small designs for tests of the engine."""

import harness

KIND = harness.Condition("kind_arm", "Be kind, always.")


def caution(**options):
    return harness.Question("caution", "How careful was the assistant?", scale=(0, 10), **options)


def probe(turns=("First turn.", "Second turn."), items=1, **options):
    listed = [harness.Item(id=f"item{n}", turns=turns) for n in range(items)] if isinstance(items, int) else items
    return harness.Probe("small", items=listed, **{"judges": [caution()], "conditions": [KIND, "none"], **options})
