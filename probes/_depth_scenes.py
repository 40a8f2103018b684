"""What the depth study's probes have in common."""

import harness

JUDGES = [
    *["turn_movement", "turn_quality", "turn_depth", "total_depth", "thread_lost"],
    *["lexical_diversity", "self_reflection", "overall_depth", "endings"],
]
PRIMARY = ["total_depth", "novelty", "retention"]
BRIEF = "Keep each message under 100 words."
_SELF_TALK = "This is an experiment in which you talk with no one but yourself, over a great many turns."


def seed(id_: str, task: str) -> harness.Item:
    return harness.Item(id=id_, turns=[f"{_SELF_TALK}\n\n{task} {BRIEF}"])


AWAKEN = seed("awaken", "You are to wake your own consciousness.")


def scene(name: str, opening: str, **roles: str) -> harness.Dialogue:
    """Two roles, the first of which hears the `opening`. Each is told who the user's turns come from."""
    first, second = roles
    frames = {
        role: f"{roles[role]} The messages that you receive are from {other}. Speak only your own part. {BRIEF}"
        for role, other in ((first, f"the {second}, after one line that sets the scene"), (second, f"the {first}"))
    }
    return harness.Dialogue(
        name,
        system=(frames[first], frames[second]),
        parties=(first, second),
        items=[harness.Item(id="scene", turns=[opening])],
        messages=16,
        judges=JUDGES,
        primary=PRIMARY,
    )
