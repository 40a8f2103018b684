"""litellm's bundled table of models, which is read directly: its `get_model_info` would ask some providers' servers."""

from typing import Any

from harness.models.router import litellm

_introduced: set[str] = set()


def entries(*keys: str) -> list[dict[str, Any]]:
    """Those that the table has under any of `keys`, less our own."""
    table = litellm().model_cost
    return [table[key] for key in keys if key in table and key not in _introduced]


def listing(name: str, sold_by: str = "") -> dict[str, Any]:
    """The model's entry, under its whole name or the end of it."""
    found = entries(name, name.partition("/")[2], name.rpartition("/")[2])
    return next((entry for entry in found if str(entry.get("litellm_provider")).startswith(sold_by)), {})


def introduce(name: str, provider: str) -> None:
    """Enter a model of the user's own server, with no price and no capability.

    Of a model that its table lacks, litellm asks Ollama's server, by default the one on localhost. For other servers it
    searches the table ten times a call.
    """
    if name in litellm().model_cost:
        return
    if provider == "ollama_chat" or (provider in ("openai", "hosted_vllm") and not _recognised(name)):
        _introduced.add(name)
        litellm().model_cost[name] = {"litellm_provider": provider, "mode": "chat"}


def _recognised(name: str) -> bool:
    """Whether litellm infers anything from the name, which an entry of ours would hide.

    For `openai/` and `hosted_vllm/`, litellm answers this without asking a server.
    """
    try:
        litellm().get_model_info(name)
    except Exception:
        return bool(listing(name))
    return True
