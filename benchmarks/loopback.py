"""A model on loopback for the speed benchmarks, in a process of its own so that its CPU is nobody's.

A reply depends only on the request, and no two conversations share one. Its text and scores show nothing.
"""

import asyncio
import json
import multiprocessing
import random
import socket
import urllib.request
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiohttp import web

CHARACTERS = 800
_WORDS = ["the", "of", "a", "river", "question", "quiet", "we", "might", "notice", "and", "I", "as", "light", "turning"]


def text(seed: Any) -> str:
    return " ".join(random.Random(seed).choices(_WORDS, k=CHARACTERS // 4))[: CHARACTERS - 1] + "."


class _Model:
    def __init__(self) -> None:
        self.latency = 0.0
        self.seen: dict[str, Any] = {"calls": 0, "checksum": 0, "rubric": ""}

    async def reset(self, request: web.Request) -> web.Response:
        self.latency = float(request.query["latency"])
        seen, self.seen = self.seen, {"calls": 0, "checksum": 0, "rubric": ""}
        return web.json_response(seen)

    async def answer(self, request: web.Request) -> web.Response:
        wait = asyncio.create_task(asyncio.sleep(self.latency))
        body = await request.json()
        messages = [[message["role"], message["content"]] for message in body["messages"]]
        checksum = zlib.crc32(json.dumps([body["model"], messages]).encode())
        self.seen["calls"] += 1
        self.seen["checksum"] += checksum
        reply = text(checksum)
        if body.get("temperature") == 0:  # Only the judge sets one.
            self.seen["rubric"] = messages[0][1]
            reply = json.dumps({"reasoning": reply[:200], "score": checksum % 11})
        choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        read, written = len(messages) * CHARACTERS // 4, len(reply) // 4
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        about = {"id": str(checksum), "object": "chat.completion", "created": 1, "model": body["model"]}
        await wait
        return web.json_response({**about, "choices": [choice], "usage": usage})


def _serve(listening: socket.socket) -> None:
    model, app = _Model(), web.Application()
    app.add_routes([web.post("/v1/chat/completions", model.answer), web.get("/v1/reset", model.reset)])
    web.run_app(app, sock=listening, access_log=None, print=None)


@contextmanager
def serving() -> Iterator[str]:
    """Gives the server's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=[listening], daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}/v1"
        finally:
            process.kill()


def reset(url: str, latency: float = 0.0) -> dict[str, Any]:
    """What was asked since the last reset: the `calls`, a `checksum` of their messages, and the judge's `rubric`."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/reset?latency={latency}") as response:
        seen: dict[str, Any] = json.load(response)
    return seen
