"""A script for the server that behaves like a paid provider: it keeps its own bill, and can fail in every known way."""

import asyncio
import email.utils
import random
import time
from collections import Counter

from aiohttp import web

from support.server import Answer, error, fill

INPUT, OUTPUT = 2.0, 10.0
"""Dollars a million tokens."""
PRICE = f"{INPUT},{OUTPUT}"
TIMEOUT = 3.0
"""What the client's time-out must be, at most, for the fault `hang`."""


def _reset(request):
    request.transport.abort()
    return web.Response()


async def _hang(request):
    await asyncio.sleep(TIMEOUT + 1)
    return web.Response()


FAULTS = {
    "429 seconds": lambda r: error(429, headers={"Retry-After": "0.05"}),
    "429 date": lambda r: error(429, headers={"Retry-After": email.utils.formatdate(time.time() + 1, usegmt=True)}),
    "429 bare": lambda r: error(429),
    "500": lambda r: error(500),
    "502 page": lambda r: web.Response(status=502, text="<html>Bad gateway</html>", content_type="text/html"),
    "503": lambda r: error(503),
    "529": lambda r: error(529, "Overloaded", type="overloaded_error"),
    "hang": _hang,
    "reset": _reset,
    "torn body": lambda r: web.Response(text='{"choices": [{"mess', content_type="application/json"),
    "page in 200": lambda r: web.Response(text="<html>Sign in</html>", content_type="text/html"),
    "error in 200": lambda r: web.json_response({"error": {"code": 502, "message": "Upstream failed."}}),
    "empty 200": lambda r: web.json_response({}),
}


def identity(request):
    return request.model, request.system, tuple(request.turns)


def _chance(request, *more):
    return random.Random(repr((identity(request), *more)))


class Provider:
    """What it says depends only on what it is asked. A token is three characters, not the four that a plan assumes.

    Its chance is seeded by the request and by how often that was made, never by the order in which requests arrive.
    """

    def __init__(self, *, words=(20, 60), latency=0.0, failing=0.0, faults=FAULTS):
        self.words, self.latency, self.failing, self.kinds = words, latency, failing, faults
        self.bill = 0.0
        self.tokens = Counter()
        self.answered = Counter()
        self.faults = Counter()
        self._asked = Counter()

    async def __call__(self, request):
        self._asked[identity(request)] += 1
        luck = _chance(request, "fault", self._asked[identity(request)])
        if luck.random() < self.failing:
            self.faults[kind := luck.choice(list(self.kinds))] += 1
            answer = self.kinds[kind](request)
            return await answer if asyncio.iscoroutine(answer) else answer
        text = self.say(request)
        usage = (len(request.system or "") + sum(len(said) for _, said in request.turns)) // 3, len(text) // 3
        # Billed on arrival, as a real provider bills a client that has gone away.
        self.bill += (usage[0] * INPUT + usage[1] * OUTPUT) / 1e6
        self.tokens.update(input=usage[0], output=usage[1])
        self.answered[identity(request)] += 1
        await asyncio.sleep(self.latency)
        return Answer(text, usage=usage)

    def say(self, request):
        draw = self._draw(request)
        if request.is_typed:
            return fill(request, score=draw.randint(0, 10))
        return " ".join(f"w{draw.randrange(10_000)}" for _ in range(draw.randint(*self.words)))

    def _draw(self, request):
        return _chance(request)


class Sampling(Provider):
    """Draws afresh each time, as a real model does."""

    def _draw(self, request):
        return _chance(request, self.answered[identity(request)])
