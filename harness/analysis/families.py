"""Which maker's line of models a name belongs to, since judges tend to favour their own."""

import re

from harness.store.manifest import Manifest

# The first match counts, so lines built on another maker's model come before that model's.
_FAMILIES = {
    "hermes": r"(?:deep|open)?hermes",
    "deepseek": r"deepseek",
    "nemotron": r"nemotron",
    "claude": r"claude|opus|sonnet|haiku",
    "gpt": r"(?:chat)?gpt(?![-_]?(?:j|neox?|4all)\b)|o[134](?![0-9])|codex",
    "gemini": r"gemini|gemma",
    "llama": r"(?:code)?llama",
    "mistral": r"(?:mis|mix|minis|magis|codes|devs|pix)tral",
    "qwen": r"qwen|qwq",
    "grok": r"grok",
    "kimi": r"kimi|moonshot",
    "glm": r"(?:chat)?glm",
    "command": r"command",
    "nova": r"nova",
    "phi": r"phi",
    "minimax": r"minimax",
    "olmo": r"olmo",
    "granite": r"granite",
    "smollm": r"smollm",
}
_PATTERNS = {name: re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z])") for name, pattern in _FAMILIES.items()}


def model_names(manifest: Manifest | None) -> dict[str, str]:
    """The litellm name of each subject and judge model of a run, by label."""
    histories = {**manifest.judge_models, **manifest.models} if manifest else {}
    return {label: str(history.definition.get("name", label)) for label, history in histories.items()}


def family(name: str) -> str:
    """The family of a litellm model name, such as `claude` for `openrouter/anthropic/claude-sonnet-4`.

    The route is ignored: `openai/` leads to any compatible server. An unknown model is a family of its own.
    """
    model = name.lower().partition("@")[0].rstrip("/").rpartition("/")[2]
    return next((known for known, pattern in _PATTERNS.items() if pattern.search(model)), model)
