"""Embeddings as a Reply, so that the gateway stores and replays them like any other answer."""

import base64
import contextlib
from typing import Any

import numpy as np

from harness.records import Reply, Usage

_STORED = np.dtype("<f4")


def read_vectors(response: Any, expected: int) -> Reply | str:
    """litellm's answer as a Reply whose text has one base64 vector a line, or what is wrong with it."""
    vectors = np.empty((0, 0))
    with contextlib.suppress(KeyError, TypeError, ValueError):
        entries = sorted(response.data, key=lambda entry: entry["index"])
        vectors = np.array([entry["embedding"] for entry in entries], dtype=_STORED)
    if vectors.ndim != 2 or len(vectors) != expected or not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
        return f"The response did not hold {expected} usable embeddings."
    tokens = getattr(response.usage, "prompt_tokens", None)
    return Reply(
        text="\n".join(base64.b64encode(vector.tobytes()).decode() for vector in vectors),
        finish_reason="stop",
        usage=Usage(input=tokens) if tokens else None,
        served_model=response.model,
    )


def vectors_of(reply: Reply) -> np.ndarray:
    return np.array([np.frombuffer(base64.b64decode(line), _STORED) for line in reply.text.splitlines()])
