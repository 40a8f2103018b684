"""What a failed call means, and what to do about it."""

import email.utils
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from harness.models.endpoint import Endpoint
from harness.models.router import litellm
from harness.models.spec import public_url
from harness.records import now

Kind = Literal["transient", "outcome", "rejected", "locked_out", "exhausted"]

# The providers' statuses overlap, so that only the text tells these apart.
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance.(is too low|exhausted)|billing_(hard_limit|not_active|error)"
    r"|(spend|usage)_limit_(reached|exceeded)|API usage limits|key limit exceeded|insufficient (credits|balance)"
    r"|credits are depleted|monthly spending cap",
    re.I,
)
_DAILY = re.compile(r"per[- ]?day", re.I)
_QUOTA = re.compile(r"exceeded your current quota", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)", re.I)
_OVERFLOW = re.compile(
    r"context_length_exceeded|(maximum|exceeds?|exceeded|longer than)( the| available| model's)* context"
    r"|prompt is too long|maximum (model|prompt) length|input token count.{0,40}exceeds|request_too_large",
    re.I,
)
_WINDOW = re.compile(r"(?=.*(?:max_tokens|in the (?:completion|output)|output tokens)).*?context length is (\d+)", re.S)
_FILTERED = re.compile(r"content_(filter|policy)|content filtering policy|requires moderation|was flagged", re.I)
_BODY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")
_GAVE_UP_WAITING = (408, 504, 524)


@dataclass(frozen=True)
class Fault:
    kind: Kind
    """Worth asking again; the answer to this request; a fault of the request or its settings; a wrong key or name; or
    no credit or quota."""
    reason: str
    detail: str
    retry_after: float | None = None
    billable: bool = False
    """Whether the model may have done the work all the same."""

    @property
    def throttling(self) -> bool:
        return self.reason in ("rate_limited", "overloaded")


def classify(error: Exception, endpoint: Endpoint) -> Fault:
    causes = list(_causes(error))
    # The OpenAI client keeps an error's code out of its message.
    text = " ".join([str(error), *(str(getattr(cause, "body", None) or "") for cause in causes)])
    detail = redact(str(error).partition("\nTraceback")[0], endpoint)[:1000].strip()
    status, names = _status(causes), " ".join(type(cause).__name__ for cause in causes)
    header = _retry_after(causes)
    wait = _seconds(delay[1]) if header is None and (delay := _BODY_DELAY.search(text)) else header

    if status == 200 or "Error converting to valid response" in text:
        return Fault("transient", "provider_error", detail, billable=True)
    for_today = status == 429 and header is None and _DAILY.search(text)
    if status == 402 or for_today or (status in (400, 403, 429) and _NO_CREDIT.search(text)):
        return Fault("exhausted", "no_credit", f"{detail} Add credit, or wait for the quota to be renewed.")
    # Gemini says the same of its limits by the minute, and then names a delay.
    if status == 429 and _QUOTA.search(text) and wait is None and "RESOURCE_EXHAUSTED" not in text:
        return Fault("exhausted", "no_credit", f"{detail} Add credit.")
    if status in (429, 503, 529):
        return Fault("transient", "rate_limited" if status == 429 else "overloaded", detail, wait)
    if (window := _WINDOW.match(text)) and int(window[1]) <= endpoint.sent.get("max_tokens", 0):
        return Fault("rejected", "rejected", f"{detail} That leaves no room for any prompt: lower max_tokens.")
    if isinstance(error, litellm().ContextWindowExceededError) or status == 413 or _OVERFLOW.search(text):
        return Fault("outcome", "context_overflow", detail)
    if isinstance(error, litellm().ContentPolicyViolationError) or (status in (400, 403) and _FILTERED.search(text)):
        return Fault("outcome", "content_filter", detail)
    if status in (401, 403) or _BAD_KEY.search(text):
        return Fault("locked_out", "bad_key", f"{detail} Check the key in {endpoint.key_variable}.")
    if status in (404, 405, 410):
        return Fault("locked_out", "not_found", f"{detail} Check the model's name, URL and settings.")
    if status in (400, 415, 422):
        return Fault("rejected", "rejected", f"{detail} Check the model's name and settings.")
    if re.search("Connect(Error|Timeout)|ClientConnector", names):
        return Fault("transient", "connection_failed", detail)
    if status in _GAVE_UP_WAITING or "Timeout" in names:
        return Fault("transient", "timeout", detail, wait, billable=True)
    # With no error status from the server, the connection was cut or the body was not what it should be.
    return Fault("transient", "provider_error", detail, wait, billable="HTTPStatusError" not in names)


def redact(text: str, endpoint: Endpoint) -> str:
    """`text` without credentials, which some providers echo in their errors."""
    secrets = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name)]
    secrets += [endpoint.key or "", *(word for value in endpoint.model.headers.values() for word in value.split())]
    if endpoint.url:
        text = text.replace(endpoint.url, public_url(endpoint.url) or "")
        address = urlsplit(endpoint.url)
        secrets += [address.password or "", *(value for _, value in parse_qsl(address.query))]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= 8:
            text = text.replace(secret, "[redacted]")
    return text


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _status(causes: list[BaseException]) -> int | None:
    """The status nearest to the wire: litellm rewrites some on their way up."""
    statuses = (getattr(cause, "status_code", None) for cause in reversed(causes))
    return next((int(str(status)) for status in statuses if str(status).isdecimal()), None)


def _retry_after(causes: list[BaseException]) -> float | None:
    for cause in causes:
        headers = getattr(cause, "litellm_response_headers", None) or {}
        if (wait := _seconds(headers.get("retry-after"))) is not None:
            return wait
    return None


def _seconds(value: str | None) -> float | None:
    """Of a `Retry-After`, which is a number of seconds or a date."""
    if value is None:
        return None
    try:
        seconds = float(value)
    except ValueError:
        try:
            date = email.utils.parsedate_to_datetime(value)
        except ValueError:
            return None
        seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now()).total_seconds()
    return max(seconds, 0.0) if math.isfinite(seconds) else None
