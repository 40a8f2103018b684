"""Whose calls these are, which decides their keys.

A call's key is the scope's names, the caller's role, the model's label, a hash of the request, and which occurrence of
that request this is. No code is hashed, so editing a comment never pays for a study again.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dspy

from harness.records import Missing, Reply, digest


class Scope:
    def __init__(self, *names: Any) -> None:
        self.names = names
        self.calls: list[str] = []
        self.unanswered: Missing | None = None
        """Set when a reply did not arrive. The work is then unfinished, even if its code caught the exception."""
        self._seen: Counter[str] = Counter()
        self._lock = threading.Lock()

    def key(self, role: str, label: str, request: Any) -> str:
        stem = digest([self.names, role, label, digest(request, 64)], 32)
        with self._lock:
            self._seen[stem] += 1
            return f"{stem}-{self._seen[stem]}"

    def record(self, reply: Reply) -> None:
        if reply.missing and reply.missing.retry:
            self.unanswered = reply.missing
        else:
            self.calls.append(reply.key)


@contextmanager
def scope(*names: Any) -> Iterator[Scope]:
    """Calls made inside belong to `names`. The same calls in another scope of the same names are replayed."""
    # DSPy carries its own context into optimisers' threads, which it does not do for a context variable.
    opened = Scope(*names)
    with dspy.context(harness_scope=opened):
        yield opened


@contextmanager
def metered() -> Iterator[dict[str, float]]:
    """By key, the cost of each reply that is used inside, replayed or new. Checks and cascades use some twice."""
    costs: dict[str, float] = {}
    with dspy.context(harness_costs=costs):
        yield costs


def count(reply: Reply) -> None:
    if (costs := dspy.settings.get("harness_costs")) is not None:
        costs[reply.key] = reply.cost or 0.0
