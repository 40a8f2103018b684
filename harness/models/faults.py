"""What a failed call means, and what to do about it."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from harness.models.endpoint import Endpoint
from harness.models.router import litellm
from harness.models.spec import public_url


@dataclass(frozen=True)
class Fault:
    kind: Literal["transient", "outcome", "refused"]
    """Worth asking again; the answer to this request; or a mistake in the set-up."""
    reason: str
    detail: str
    retry_after: float | None = None


def classify(error: Exception, endpoint: Endpoint) -> Fault:
    detail = redact(str(error), endpoint)[:1000]
    status = getattr(error, "status_code", None)
    if isinstance(error, litellm().ContextWindowExceededError):
        return Fault("outcome", "context_overflow", detail)
    if isinstance(error, litellm().ContentPolicyViolationError):
        return Fault("outcome", "content_filter", detail)
    if status in (401, 403):
        return Fault("refused", "bad_key", f"{detail} Check the key in {endpoint.key_variable}.")
    if status in (400, 402, 404, 405, 413, 422):
        return Fault("refused", "rejected", f"{detail} Check the model's name, URL and settings.")
    return Fault("transient", "rate_limited" if status == 429 else "provider_error", detail, _retry_after(error))


def redact(text: str, endpoint: Endpoint) -> str:
    """`text` without credentials, which some providers echo in their errors."""
    if endpoint.url:
        text = text.replace(endpoint.url, public_url(endpoint.url) or "")
    secrets = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name)]
    secrets += [endpoint.key or "", *(word for value in endpoint.model.headers.values() for word in value.split())]
    for secret in secrets:
        if len(secret) >= 8:
            text = text.replace(secret, "[redacted]")
    return text


def _retry_after(error: BaseException | None) -> float | None:
    while error is not None:
        try:
            return float((getattr(error, "litellm_response_headers", None) or {})["retry-after"])
        except (KeyError, ValueError):
            error = error.__cause__
    return None
