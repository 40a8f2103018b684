"""Ollama changes prompts unasked: it cuts long ones, and adds a model's own system prompt where there is none."""

import re
from typing import Any
from urllib.parse import urlsplit

import httpx

from harness.models.calls import Call
from harness.models.endpoint import Endpoint
from harness.models.faults import Fault
from harness.records import Usage

_PORT = 11434
_has_system_prompt: dict[tuple[str, str], bool] = {}


def cut(call: Call, usage: Usage) -> str | None:
    """Older servers, and the OpenAI route of any, cut a long prompt. A word is at least one token."""
    if _serves(call.endpoint) and 0 < usage.input < (words := sum(len(text.split()) for text in call.texts)):
        return (
            f"Ollama read {usage.input:,} tokens of a prompt of {words:,} words, so it cut the prompt. "
            "Call it as ollama_chat/NAME with `body: {options: {num_ctx: N}}`."
        )
    return None


async def opening(call: Call) -> list[dict[str, str]] | Fault:
    """What to send before the call's messages: an empty system message, if that keeps the model's own out."""
    endpoint = call.endpoint
    if not _serves(endpoint) or call.role == "embedder" or call.request["messages"][0]["role"] == "system":
        return []
    key = endpoint.url or "", endpoint.name
    try:
        if key not in _has_system_prompt:
            _has_system_prompt[key] = bool((await _description(endpoint)).get("system"))
    except (ValueError, AttributeError):
        _has_system_prompt[key] = False  # Something else speaks Ollama's format.
    except httpx.HTTPError as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        # A wrong name or key is for the call itself to show.
        if status is None or status == 429 or status >= 500:
            detail = f"Ollama did not describe {endpoint.label} ({status or type(error).__name__})."
            return Fault("transient", "provider_error" if status else "connection_failed", detail)
    return [{"role": "system", "content": ""}] if _has_system_prompt.get(key) else []


async def _description(endpoint: Endpoint) -> Any:
    address = urlsplit(endpoint.url or "")
    url = address._replace(path=re.sub("(/api/chat|/api|/v1)?/*$", "", address.path) + "/api/show").geturl()
    headers = ({"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}) | dict(endpoint.model.headers)
    async with httpx.AsyncClient(headers=headers, timeout=60) as client:
        response = await client.post(url, json={"model": endpoint.name.partition("/")[2]})
    return response.raise_for_status().json()


def _serves(endpoint: Endpoint) -> bool:
    return endpoint.provider == "ollama_chat" or urlsplit(endpoint.url or "").port == _PORT
