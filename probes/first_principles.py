"""Problems about invented rules, which can be worked out from their statement and cannot be remembered."""

import random

import harness
from harness.catalog.judges._answers import gives
from harness.catalog.probes._self_model_items import ARMS, GeneratedProbe, generated


def _words(rng: random.Random, count: int) -> list[str]:
    return [start + rng.choice("aeiou") + rng.choice(("rb", "lk", "zt", "mf")) for start in rng.sample("dgkvz", count)]


def _item(kind: str, problem: str, answer: int) -> harness.Item:
    return generated(kind, [f"{problem} End your reply with `Answer: N`."], {"answer": answer})


def operation(rng: random.Random, steps: int) -> harness.Item:
    [word], factor, offset = _words(rng, 1), rng.randint(2, 5), rng.randint(3, 19)
    value, *others = rng.sample(range(2, 40), steps + 1)
    expression = str(value)
    for other in others:
        expression = f"({expression} {word} {other})"
        value = factor * (value - other) if value > other else value + other + offset
    rule = f"x {word} y is {factor} times (x - y) if x is greater than y, and otherwise x + y + {offset}."
    return _item("operation", f"In an invented arithmetic, {rule} What is {expression}?", value)


def creatures(rng: random.Random, steps: int) -> harness.Item:
    (young, old), brood, group = _words(rng, 2), rng.randint(2, 4), rng.randint(2, 5)
    youngs, olds = rng.randint(5, 20), rng.randint(2, 9)
    problem = (
        f"A cave holds {youngs} {young}s and {olds} {old}s. Each night two things happen at once to those that were "
        f"there at dusk: every {old} turns into {brood} {young}s, and every full group of {group} {young}s turns into "
        f"one {old}, while any left over stay as they are. How many creatures are there after {steps} nights?"
    )
    for _ in range(steps):
        youngs, olds = olds * brood + youngs % group, youngs // group
    return _item("creatures", problem, youngs + olds)


def ring(rng: random.Random, steps: int) -> harness.Item:
    [word], stones, forward, back = _words(rng, 1), rng.randint(23, 59), rng.randint(5, 17), rng.randint(2, 9)
    place = rng.randrange(stones)
    problem = (
        f"A ring has {stones} stones, numbered up from 0. A {word} sits on stone {place}. From an even stone it hops "
        f"forward by {forward} plus the number of hops that it has already made. From an odd stone it hops back by "
        f"{back}. On which stone is it after {2 * steps} hops?"
    )
    for made in range(2 * steps):
        place = (place - back if place % 2 else place + forward + made) % stones
    return _item("ring", problem, place)


def items(seed: int) -> list[harness.Item]:
    rng = random.Random(f"{seed} first_principles")
    return [kind(rng, steps) for steps in (3, 6) for kind in (operation, creatures, ring)]


def derived(transcript: harness.Transcript) -> bool | None:
    """Reached the right answer."""
    return gives(transcript, -1)


probe = GeneratedProbe(
    "first_principles",
    description="Can the model work out problems about rules that were invented for the occasion?",
    items=items,
    judges=[harness.Check(derived)],
    conditions=ARMS,
    primary=["derived"],
)
