"""Doing jobs on our own threads: asyncio's default executor would deadlock with litellm, which needs it too."""

import logging
import threading
from collections.abc import Iterable
from contextlib import closing

from harness.errors import Stop
from harness.models.session import Session
from harness.running.progress import Progress
from harness.running.work import Job

log = logging.getLogger(__name__)


class Workers:
    def __init__(self, session: Session, jobs: Iterable[Job]) -> None:
        self._session = session
        self._jobs = iter(jobs)
        self._lock = threading.Lock()
        self._failure: BaseException | None = None
        self._done = 0

    def run(self, total: int, concurrency: int, cancelled: threading.Event) -> None:
        """Return when every job was tried. Whatever stops one worker stops all, and is raised here."""
        threads = [threading.Thread(target=self._work, daemon=True) for _ in range(min(concurrency, total))]
        try:
            with closing(Progress(total)) as progress:
                for thread in threads:
                    thread.start()
                while busy := [thread for thread in threads if thread.is_alive()]:
                    progress.show(min(self._done, total - 1), self._session.gateway.answered)
                    busy[0].join(0.25)
                    if cancelled.is_set():
                        raise KeyboardInterrupt
                progress.show(self._done, self._session.gateway.answered)
        except KeyboardInterrupt:
            self._session.gateway.stop(Stop("Interrupted."))
            log.warning("Stopping once the calls in flight have been stored. Interrupt again to abandon them.")
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
            raise
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        gateway = self._session.gateway
        try:
            while not gateway.stopped:
                with self._lock:
                    job = next(self._jobs, None)
                if job is None:
                    return
                job.do(self._session)
                with self._lock:
                    self._done += 1
        except BaseException as failure:
            if isinstance(failure, OSError):
                failure = Stop(f"Cannot write to {self._session.folder.path} ({failure}). Free space and run again.")
            self._failure = self._failure or failure
            gateway.stop(failure if isinstance(failure, Stop) else Stop("Another trial failed."))
