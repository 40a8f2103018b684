"""The one thread that runs embedded models, so that they share the cores and the memory budget."""

import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from harness.models.embedded import batching
from harness.models.embedded.batching import Reply, Request
from harness.models.embedded.engine import Engine, closing

QUIET_SECONDS = 0.08
GATHER_SECONDS = 1.0


@dataclass(eq=False)
class Task:
    """Work that has the engine to itself."""

    engine: Engine
    run: Callable[[], Reply]
    future: "Future[Reply]" = field(default_factory=Future)


class Worker:
    """Tasks go first: they gain nothing by waiting, while requests that pile up make larger batches."""

    def __init__(self) -> None:
        self._waiting: list[Request | Task] = []
        self._changed = threading.Condition()
        self._last_engine: Engine | None = None
        self._thread = threading.Thread(target=self._serve, name="harness-embedded", daemon=True)
        self._thread.start()
        atexit.register(self._close)

    def submit(self, job: Request | Task) -> "Future[Reply]":
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()
        return job.future

    def _serve(self) -> None:
        while waiting := self._gather():
            task = next((job for job in waiting if isinstance(job, Task)), None)
            batch = [] if task else batching.choose([job for job in waiting if isinstance(job, Request)])
            try:
                self._switch_to((task or batch[0]).engine)
                if task:
                    task.future.set_result(task.run())
                else:
                    batching.write(batch)
            except Exception as error:
                for job in [task] if task else batch:
                    with suppress(InvalidStateError):  # finished or cancelled already
                        job.future.set_exception(error)

    def _gather(self) -> list[Request | Task]:
        """Waits for work, then for the rest of its burst. Empty once the process is exiting."""
        with self._changed:
            while not closing.is_set():
                deadline = time.monotonic() + GATHER_SECONDS
                while time.monotonic() < deadline and not any(map(_is_ready_task, self._waiting)):
                    if not self._changed.wait(QUIET_SECONDS):
                        break
                self._waiting = [job for job in self._waiting if not job.future.done()]
                if self._waiting:
                    return list(self._waiting)
                if not closing.is_set():
                    self._changed.wait()
        return []

    def _switch_to(self, engine: Engine) -> None:
        if self._last_engine and self._last_engine is not engine:
            self._last_engine.forget()
        self._last_engine = engine

    def _close(self) -> None:
        closing.set()
        with self._changed:
            self._changed.notify()
        self._thread.join()  # the interpreter aborts if CTranslate2 calls back while it shuts down


def _is_ready_task(job: Request | Task) -> bool:
    return isinstance(job, Task) and not job.future.done()
