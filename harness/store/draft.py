"""A run folder for a dry run: it reads what is on disk, and keeps in memory whatever is written to it."""

import copy
import os
from collections.abc import Callable
from pathlib import Path

from harness.records import Transcript, Verdict
from harness.store.calls import StoredCalls, Tally
from harness.store.folder import MANIFEST, RunFolder, summarize_transcript, summarize_verdict
from harness.store.log import Entry, Log, R, Summary
from harness.store.manifest import Manifest

_NOWHERE = Path(os.devnull, "nothing")


class _DraftLog(Log[R]):
    def __init__(self, path: Path, kind: type[R], summarize: Callable[[R], Summary]) -> None:
        super().__init__(path, kind, summarize, writable=False)
        self._drafts: dict[str, R] = {}

    def __getitem__(self, key: str) -> R:
        return self._drafts[key] if key in self._drafts else super().__getitem__(key)

    def append(self, record: R) -> None:
        summary = self._summarize(record)
        self.entries[summary["key"]] = Entry(0, 0, 0, summary)
        self._drafts[summary["key"]] = record


class DraftFolder(RunFolder):
    def __init__(self, path: Path, name: str | None) -> None:
        """With a `name`, the folder need not exist."""
        if name is None or (path / MANIFEST).exists():
            super().__init__(path)
        else:
            self.path, self._lock, self.manifest = path, None, Manifest(name=name)
        self.transcripts = _DraftLog(path / "transcripts.jsonl", Transcript, summarize_transcript)
        self.verdicts = _DraftLog(path / "verdicts.jsonl", Verdict, summarize_verdict)
        self.stored_calls = StoredCalls(path / "calls")

    def unjudged(self) -> "DraftFolder":
        """The same folder with no verdicts."""
        twin = copy.copy(self)
        twin.verdicts = _DraftLog(_NOWHERE, Verdict, summarize_verdict)
        return twin

    def emptied(self) -> "DraftFolder":
        """The same folder with nothing but its replies."""
        twin = self.unjudged()
        twin.transcripts = _DraftLog(_NOWHERE, Transcript, summarize_transcript)
        return twin

    def tallies(self) -> list[Tally]:
        return self.stored_calls.tallies()

    def save_manifest(self) -> None:
        """Nothing is saved."""

    def close(self) -> None:
        self.stored_calls.close()
