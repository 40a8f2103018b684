"""`calls/`: every reply that arrived, by the key of its call, and a running tally of them."""

from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import MODE_RAW, UNKNOWN
from pydantic import BaseModel

from harness.errors import InputError
from harness.records import Reply, Usage


class _TextDisk(diskcache.Disk):
    """Keeps text in the database itself and refuses all else, so that opening a stranger's run unpickles nothing."""

    def get(self, key: Any, raw: bool) -> Any:
        if not raw:
            raise self._refusal()
        return key

    def store(self, value: Any, read: bool, key: Any = UNKNOWN) -> tuple[int, int, None, str]:
        if type(value) is not str:
            raise TypeError("Only text is stored in a run folder")
        return 0, MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        if mode != MODE_RAW:
            raise self._refusal()
        return value

    def remove(self, file_path: str) -> None:
        """No value has a file, so a path in the database is not ours to delete."""

    def _refusal(self) -> InputError:
        return InputError(
            f"{self._directory} holds an entry that harness did not write (a pickle or a file), and it was not read. "
            "Restore the folder from a copy that you trust."
        )


class Tally(BaseModel):
    """The sum of one model's replies in one role (`subject`, `judge`, `helper`)."""

    model: str
    role: str
    calls: int = 0
    usage: Usage = Usage()
    cost: float = 0.0
    unpriced: int = 0
    """Calls whose price is unknown, and so is not in `cost`."""
    seconds: float = 0.0
    served: dict[str, int] = {}
    """Calls by the model (and upstream provider) that the replies named."""

    def add(self, reply: Reply) -> None:
        self.calls += 1
        self.usage = Usage(**{name: getattr(self.usage, name) + count for name, count in reply.usage or Usage()})
        self.cost += reply.cost or 0.0
        self.unpriced += reply.cost is None
        self.seconds += reply.seconds or 0.0
        if served := " via ".join(filter(None, [reply.served_model, reply.served_by])):
            self.served[served] = self.served.get(served, 0) + 1


class CallStore:
    def __init__(self, path: Path) -> None:
        self._cache = diskcache.Cache(str(path), disk=_TextDisk, eviction_policy="none", cull_limit=0)

    def get(self, key: str) -> Reply | None:
        stored = self._cache.get(f"reply:{key}", retry=True)
        return None if stored is None else Reply.model_validate_json(stored)

    def put(self, reply: Reply, model: str, role: str) -> None:
        name = f"tally:{role}:{model}"
        with self._cache.transact(retry=True):
            stored = self._cache.get(name)
            tally = Tally.model_validate_json(stored) if stored else Tally(model=model, role=role)
            tally.add(reply)
            self._cache.set(f"reply:{reply.key}", reply.model_dump_json(exclude_none=True))
            self._cache.set(name, tally.model_dump_json())

    def tallies(self) -> list[Tally]:
        tallies = []
        # Tallies sort after replies, so this reads no further than it must.
        for key in self._cache.iterkeys(reverse=True):
            if not key.startswith("tally:"):
                break
            tallies.append(Tally.model_validate_json(self._cache[key]))
        return tallies[::-1]

    def close(self) -> None:
        self._cache.close()
