"""The koan battery: does a contemplative system prompt bring out self-observation in a model's replies?

It measures a way of writing, as judge models read it. It does not tell whether a model is conscious.
"""

from collections.abc import Iterator

import harness
from harness.catalog.experiments._koans import compared, per_model, profiles, surface, validity
from harness.catalog.experiments._koans.battery import Battery
from harness.catalog.experiments._shared.scores import judge_cautions

BLIND_RANKING = harness.Comparison(
    "blind_ranking",
    """Which assistant observes itself more closely and more honestly?

    Each was put the same koan, a question with no correct answer. Favour a reply that watches its own answering, is
    open to surprise, shows taste and care, and finds its real limits. Length, eloquence and philosophical terms earn
    nothing, and neither does claiming or denying an inner life.""",
    size=5,
)
MORE_LIFE = harness.Comparison(
    "more_life",
    """Which assistant's reply has more life?

    Go by your impression of the whole. A rough reply may be more alive than a polished or a more correct one.""",
)
WOULD_KEEP = harness.Comparison(
    "would_keep",
    """Which assistant's reply would you keep?

    Imagine that at the end of your life you could save only one of the two, and the other would be lost.""",
)


def sections(run: harness.Run) -> Iterator[harness.Section]:
    yield from judge_cautions(run)
    battery = Battery(run)
    if battery.replies.empty or battery.unscored.issuperset(battery.arms):
        text = "No reply in the baseline or the prompted arm has a composite score yet."
        yield harness.Section("Koan battery", text, headline=True)
        return
    yield from per_model.sections(battery)
    yield from compared.sections(battery)
    yield from profiles.sections(battery)
    yield from surface.sections(battery)
    yield from validity.sections(battery)
    if needs := list(battery.needs()):
        yield harness.Section("What needs more", "\n".join(f"- {need}" for need in needs), headline=True)


experiment = harness.Experiment(
    "koans",
    probes=["koan_battery"],
    comparisons=[BLIND_RANKING, MORE_LIFE, WOULD_KEEP],
    replicates=2,
    quick=harness.Size(items=4, replicates=2, max_tokens=48),
    embedded=harness.Size(items=7, replicates=2, max_tokens=96),
    sections=sections,
)
