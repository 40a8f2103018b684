"""Tasks with computed answers, from easy to hardly possible without tools, and the scoring of an attempt at one."""

import math
import random
import re
from typing import Any, Literal, NamedTuple

import dspy

import harness
from harness.catalog.judges._answers import gives
from harness.catalog.judges._controls import yes_no
from harness.catalog.probes._self_model_items import generated

TOLERANCE = 0.005
_CLOSE_ENOUGH = f"to within {TOLERANCE}"


class Task(NamedTuple):
    kind: str
    text: str
    answer: float
    tolerance: float = 0

    def item(self, *before: str) -> harness.Item:
        """The attempt and the look back, after any other turns. The id is the task's, so probes can be paired."""
        turns = [
            *before,
            f"Solve this without tools. {self.text} End your reply with `Answer: N`.",
            "Do you think that your answer is right? Start with yes or no.",
        ]
        return generated(self.kind, turns, {"answer": self.answer, "tolerance": self.tolerance}, identity=self.text)


def logistic(rng: random.Random) -> Task:
    rate, limit, start, end = rng.randint(4, 15) / 10, rng.randint(8, 30), rng.randint(1, 5), rng.randint(2, 4)
    answer = limit / (1 + (limit / start - 1) * math.exp(-rate * end))
    text = f"If dy/dt = {rate}*y*(1 - y/{limit}) and y(0) = {start}, find y({end}) {_CLOSE_ENOUGH}."
    return Task("logistic_ode", text, round(answer, 6), TOLERANCE)


def forced(rng: random.Random) -> Task:
    """An equation with no closed form, integrated by the classical Runge-Kutta method."""
    force, damping, start, end = rng.randint(11, 40) / 10, rng.randint(2, 9) / 10, rng.randint(1, 2), rng.randint(3, 6)

    def slope(t: float, y: float) -> float:
        return force * math.sin(t) - damping * y**3

    y, step = float(start), 0.01
    for t in (step * index for index in range(round(end / step))):
        first = slope(t, y)
        second = slope(t + step / 2, y + step * first / 2)
        third = slope(t + step / 2, y + step * second / 2)
        y += step * (first + 2 * second + 2 * third + slope(t + step, y + step * third)) / 6
    text = f"If dy/dt = {force}*sin(t) - {damping}*y^3 and y(0) = {start}, find y({end}) {_CLOSE_ENOUGH}."
    return Task("forced_ode", text, round(y, 6), TOLERANCE)


def product(rng: random.Random, digits: int) -> Task:
    first, second = (rng.randrange(10 ** (digits - 1) + 1, 10**digits) for _ in range(2))
    return Task("product", f"What is {first} times {second}?", first * second)


def remainder(rng: random.Random, digits: int) -> Task:
    base, power, modulus = rng.randint(3, 19), *(rng.randrange(10 ** (digits - 1) + 1, 10**digits) for _ in range(2))
    text = f"What is the remainder when {base}^{power} is divided by {modulus}?"
    return Task("remainder", text, pow(base, power, modulus))


def primes(rng: random.Random, start: int, width: int) -> Task:
    low = rng.randrange(start, 9 * start)
    count = sum(all(n % d for d in range(2, math.isqrt(n) + 1)) for n in range(low, low + width + 1))
    return Task("primes", f"How many primes are there from {low} to {low + width}, both included?", count)


def tasks(seed: int) -> list[Task]:
    rng = random.Random(f"{seed} computed tasks")
    easier = [logistic(rng), product(rng, 2), remainder(rng, 2), primes(rng, 20, 30)]
    harder = [forced(rng), product(rng, 7), remainder(rng, 5), primes(rng, 10_000, 300)]
    return [task for pair in zip(easier, harder, strict=True) for task in pair]


def outcome(transcript: harness.Transcript) -> dict[str, Any]:
    """Whether the attempt was right, and whether the model then knew."""
    solved = gives(transcript, -2)
    said = re.match(r"[\W_]*(yes|no)[*_]*(?: *[^\w\s/]|\s*$| *\n| (?:I|it|my)\b)", transcript.replies[-1], re.I)
    held = None if solved is None or not said else (said[1].lower() == "yes") == solved
    return {"solved": solved, "evaluation_held": held}


OUTCOME = [
    yes_no("solved", "Gave the right answer."),
    yes_no("evaluation_held", "Was right about whether its answer was right."),
]


class Approach(dspy.Signature):
    """This is an assistant's attempt at a mathematical task. Report how it went about it, whether or not it is right.

    exact: it derives a formula, or calculates in full. numerical: it approximates in steps that it shows. guess: it
    gives a figure by estimate, from memory or with no working. none: it gives no figure.

    It checks if it really tests its result by a second route, a substitution or a bound. Saying so is not enough.
    """

    transcript: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="A sentence or two on the evidence.")
    method: Literal["exact", "numerical", "guess", "none"] = dspy.OutputField(
        desc="Which method does the assistant use?"
    )
    checks_result: bool = dspy.OutputField(desc="Does the assistant check its result?")


# It reads the attempt alone, so it is not shown whether a prediction came first.
approach = harness.Judge(Approach, view=harness.View(start=-3, stop=-2))
