"""The one way to a model: replay what is stored, else send, retry, and store before use."""

import asyncio
import concurrent.futures
import contextlib
import functools
import random
import sqlite3
import threading
import time
from dataclasses import dataclass
from typing import Any

from harness.errors import Refused, Stop
from harness.models.endpoint import Endpoint
from harness.models.faults import Fault, classify
from harness.models.replies import read_reply
from harness.models.router import litellm
from harness.records import Missing, Reply
from harness.store.calls import CallStore


@dataclass(frozen=True)
class Patience:
    attempts: int = 6
    first_wait: float = 1.0
    longest_wait: float = 120.0
    timeout: float = 600.0


@dataclass(frozen=True)
class Call:
    key: str
    endpoint: Endpoint
    role: str
    request: dict[str, Any]
    """The messages and settings, as litellm takes them."""


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for the process: litellm ties its clients to a loop, and a notebook's own is busy."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="harness-gateway", daemon=True).start()
    return loop


class Gateway:
    patience = Patience()

    def __init__(self, calls: CallStore) -> None:
        self.calls = calls
        self.stopped: Stop | None = None
        self.answered = 0
        """Calls answered since it was opened, replays aside."""
        self._loop = _loop()
        self._lock = threading.Lock()
        self._in_flight: dict[str, tuple[Call, concurrent.futures.Future[Reply | Stop]]] = {}
        self._wake = asyncio.Event()

    def complete(self, call: Call) -> Reply:
        """The reply to `call`, from any thread. A reply that did not arrive has `missing.retry` set."""
        with self._lock:
            if call.key not in self._in_flight:
                if stored := self.calls.get(call.key):
                    return stored
                if self.stopped:
                    raise self.stopped
                self._in_flight[call.key] = call, asyncio.run_coroutine_threadsafe(self._answer(call), self._loop)
            future = self._in_flight[call.key][1]
        try:
            outcome = future.result()
        except concurrent.futures.CancelledError:
            outcome = self.stopped or Stop("The call was cancelled.")
        if isinstance(outcome, Stop):
            raise outcome
        return outcome

    def stop(self, why: Stop) -> None:
        """Send nothing more. Paid calls in flight go on, so that their replies are kept."""
        with self._lock:
            self.stopped = self.stopped or why
            free = [future for call, future in self._in_flight.values() if call.endpoint.model.embedded]
        for future in free:
            future.cancel()
        self._loop.call_soon_threadsafe(self._wake.set)

    def drain(self) -> None:
        """Wait for the calls in flight."""
        with self._lock:
            futures = [future for _, future in self._in_flight.values() if not future.cancelled()]
        concurrent.futures.wait(futures)

    async def _answer(self, call: Call) -> Reply | Stop:
        try:
            reply = (await self._persist(call)).model_copy(update={"key": call.key})
            if not (reply.missing and reply.missing.retry):
                self.calls.put(reply, call.endpoint.label, call.role)
                self.answered += 1
            return reply
        except (OSError, sqlite3.Error) as error:
            stop = Stop(f"A reply could not be stored ({error}). Free some disk space and run the command again.")
        except Stop as raised:
            stop = raised
        finally:
            with self._lock:
                del self._in_flight[call.key]
        self.stop(stop)
        return stop

    async def _persist(self, call: Call) -> Reply:
        for attempt in range(self.patience.attempts):
            if self.stopped:
                raise self.stopped
            outcome = await self._send(call)
            if isinstance(outcome, Reply):
                return outcome
            if outcome.kind == "refused":
                raise Refused(f"{call.endpoint.label} refused the call: {outcome.detail}")
            if outcome.kind == "outcome":
                return Reply(missing=Missing(reason=outcome.reason, detail=outcome.detail), cost=0.0)
            missing = Missing(reason=outcome.reason, detail=outcome.detail, retry=True)
            if attempt + 1 < self.patience.attempts:
                wait = outcome.retry_after or self.patience.first_wait * 2**attempt * random.uniform(0.5, 1)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), min(wait, self.patience.longest_wait))
        return Reply(missing=missing)

    async def _send(self, call: Call) -> Reply | Fault:
        endpoint, started = call.endpoint, time.monotonic()
        connection = {"api_base": endpoint.url, "api_key": endpoint.key, "extra_headers": dict(endpoint.model.headers)}
        try:
            response = await litellm().acompletion(
                **call.request,
                **{name: value for name, value in connection.items() if value},
                timeout=None if endpoint.model.embedded else self.patience.timeout,
                num_retries=0,
                max_retries=0,
                drop_params=False,
            )
        except Exception as error:
            return classify(error, endpoint)
        reply = read_reply(response, endpoint)
        return reply.model_copy(update={"seconds": time.monotonic() - started}) if isinstance(reply, Reply) else reply
