"""What litellm returned, as a Reply."""

from typing import Any

from harness.models.endpoint import Endpoint
from harness.models.faults import Fault
from harness.models.thinking import split_reasoning
from harness.records import Missing, Reply, ToolCall, Usage

_FAILED = {"error", "network_error", "abort", "insufficient_system_resource"}


def read_reply(response: Any, endpoint: Endpoint) -> Reply | Fault:
    """A Fault where the provider reports a failure inside a successful response."""
    if not response.choices:
        return Fault("transient", "provider_error", "The response held no choices.")
    choice = response.choices[0]
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    if str(native).lower() in _FAILED:
        return Fault("transient", "provider_error", f"The provider ended the reply with '{native}'.")

    message = choice.message
    text, thoughts = split_reasoning(message.content or getattr(message, "refusal", None) or "")
    reasoning = "\n\n".join(filter(None, [getattr(message, "reasoning_content", None), thoughts]))
    filtered = choice.finish_reason == "content_filter"
    usage = _usage(response)
    return Reply(
        text=text.lstrip() if reasoning else text,
        reasoning=reasoning or None,
        tool_calls=tuple(
            ToolCall(id=call.id, name=call.function.name or "", arguments=call.function.arguments or "{}")
            for call in message.tool_calls or ()
        ),
        finish_reason=choice.finish_reason,
        missing=Missing(reason="content_filter", detail="The provider withheld it.", raw=text) if filtered else None,
        usage=usage,
        # litellm gives 0 for some models that it has no price for, and for responses without usage.
        cost=0.0 if endpoint.model.embedded else (usage and response._hidden_params.get("response_cost")) or None,
        served_model=response.model,
        served_by=provider if isinstance(provider := getattr(response, "provider", None), str) else None,
    )


def _usage(response: Any) -> Usage | None:
    usage = getattr(response, "usage", None)
    if not usage or not (usage.prompt_tokens or usage.completion_tokens):
        return None
    return Usage(
        input=usage.prompt_tokens,
        output=usage.completion_tokens,
        reasoning=getattr(usage.completion_tokens_details, "reasoning_tokens", None) or 0,
        cache_read=getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0,
        cache_write=getattr(usage, "cache_creation_input_tokens", None) or 0,
    )
