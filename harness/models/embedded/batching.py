"""Which waiting requests are written together, and writing them."""

from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from harness.models.embedded.engine import Engine, Sampling

# Milliseconds on one core for the default model; only their ratios matter.
STEP = 62.0
"""One decoding step, whatever the batch."""
ROW = 5.0
"""Each row of that step."""
ATTENDED = 0.07
"""Each token that a row has so far."""
PREFILL = 5.5
"""A prompt token that is forwarded at once."""
TYPICAL_REPLY = 128


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int


@dataclass(eq=False)
class Request:
    """A reply to be written. One that is paused for lack of memory keeps its tokens and goes on in a later batch."""

    engine: Engine
    prompt: list[int]
    max_tokens: int
    sampling: Sampling
    written: list[int] = field(default_factory=list)
    future: "Future[Reply]" = field(default_factory=Future)

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.written)

    @property
    def remaining(self) -> int:
        return self.max_tokens - len(self.written)

    @property
    def expected_length(self) -> int:
        return self.length + min(self.remaining, TYPICAL_REPLY)

    def add(self, token: int) -> None:
        self.written.append(token)
        ended = token in self.engine.model.end_tokens
        if ended or not self.remaining:
            text = self.engine.chat.decode(self.written[:-1] if ended else self.written)
            with suppress(InvalidStateError):  # the caller has cancelled
                self.future.set_result(Reply(text, "stop" if ended else "length", len(self.prompt), len(self.written)))


def choose(waiting: list[Request]) -> list[Request]:
    """The batch that holds the oldest request, in the cheapest split of those that could join it.

    CTranslate2 forwards only the shortest prompt's length at once, and the rest of the others a step at a time,
    so prompts of very different lengths are cheaper apart.
    """
    oldest = waiting[0]
    alike = [request for request in waiting if (request.engine, request.sampling) == (oldest.engine, oldest.sampling)]
    alike = sorted(alike[:64], key=lambda request: request.length)
    best: list[tuple[float, list[list[Request]]]] = [(0, [])]
    for end in range(1, len(alike) + 1):
        splits = []
        for start in reversed(range(end)):
            batch = alike[start:end]
            if len(batch) > 1 and sum(request.expected_length for request in batch) > oldest.engine.batch_capacity:
                break
            cost, batches = best[start]
            splits.append((cost + _cost(batch), [*batches, batch]))
        best.append(min(splits, key=lambda split: split[0]))
    return next(batch for batch in best[-1][1] if oldest in batch)


def _cost(batch: list[Request]) -> float:
    start = batch[0].length
    ends = [request.expected_length for request in batch]
    rows = sum(PREFILL * start + (end - start) * (ROW + ATTENDED * (start + end) / 2) for end in ends)
    return rows + STEP * (max(ends) - start)


def write(batch: list[Request]) -> None:
    """Resolves each request as soon as its reply ends, and pauses some if the batch outgrows its memory."""
    engine, active = batch[0].engine, set(batch)

    def on_token(row: int, token: int) -> bool:
        request = batch[row]
        request.add(token)
        crowded = len(active) > 1 and sum(other.length for other in active) > engine.batch_capacity
        if request.future.done() or crowded:
            active.discard(request)
        return request not in active

    prompts = [request.prompt + request.written for request in batch]
    most = max(request.length + request.remaining for request in batch) - min(map(len, prompts))
    engine.sample(prompts, batch[0].sampling, most, on_token)
