"""Models and sampling settings as the user names them."""

import re
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from harness.records import Data, Record, Usage

EMBEDDED = "embedded/"
_WRITTEN = re.compile(r"(?:(?P<label>[^=@]+)=)?(?P<name>.*?)(?:@(?P<url>\w+://.*|[\w.-]+:\d{2,5}(?:/.*)?))?", re.S)


class Sampling(Record):
    """Settings of a draw. One that is left unset is not sent, so the provider's default holds."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1)
    reasoning_effort: str | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name in Sampling.model_fields if (value := getattr(self, name)) is not None}


class Price(Record):
    """US dollars a million tokens. `INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]]` will do."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cache_read: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """By default as `input`."""
    cache_write: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """By default a quarter more than `input`, as Anthropic charges."""
    request: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Dollars a call."""

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        rates = re.split("[,/:]", given.replace("$", "")) if isinstance(given, str) else given
        if not isinstance(rates, list | tuple):
            return given
        if not 2 <= len(rates) <= 4:
            raise ValueError("a price is INPUT,OUTPUT in US dollars a million tokens, as in 0.50,1.50")
        return dict(zip(cls.model_fields, rates, strict=False))

    def of(self, usage: Usage) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = 1.25 * self.input if self.cache_write is None else self.cache_write
        fresh = max(usage.input - usage.cache_read - usage.cache_write, 0)
        prompt = fresh * self.input + usage.cache_read * read + usage.cache_write * write
        return self.request + (prompt + usage.output * self.output) / 1e6


class Model(Sampling):
    """A model by its litellm name. Wherever one is expected, `NAME` or `LABEL=NAME@URL` will do."""

    name: str = Field(min_length=1)
    label: str = ""
    """What tables call it; by default its name. Two labels are two models."""
    url: str | None = None
    key_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The environment variable that holds its key, where that is not the provider's usual one."""
    headers: dict[str, str] = Field(default={}, repr=False)
    """Sent with each call and never stored."""
    body: Data = {}
    """Further fields of the request, such as OpenRouter's `provider`."""
    tools: bool | None = None
    """Whether it takes tool calls; by default guessed from its name."""
    price: Price | None = None
    output_limit: int | None = Field(default=None, ge=1)
    """The most tokens that one reply can be billed for, where max_tokens does not bound its reasoning."""
    concurrency: int | None = Field(default=None, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for a reply."""
    prompt_caching: bool = True

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        if isinstance(given, str) and (parts := _WRITTEN.fullmatch(given.strip())):
            given = {key: value for key, value in parts.groupdict().items() if value is not None}
        if isinstance(given, dict) and given.get("name") == "embedded":
            from harness.models.embedded import DEFAULT

            given = {**given, "name": DEFAULT}
        if isinstance(given, dict) and not given.get("label"):
            given = {**given, "label": given.get("name", "")}
        return given

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is not None and not (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
            raise ValueError("a model's URL starts with http:// or https://, as in http://localhost:8000/v1")
        return url

    @field_validator("body")
    @classmethod
    def _keeps_the_call_whole(cls, body: dict[str, Any]) -> dict[str, Any]:
        for name in sorted(body.keys() & {"model", "messages", "max_tokens", "max_completion_tokens", "n", "stream"}):
            raise ValueError(f"`body` cannot set '{name}', which would escape the record and the budget")
        for name in ("options", "provider"):
            if not isinstance(body.get(name, {}), dict):
                raise ValueError(f"'{name}' in `body` must be a mapping")
        return body

    @property
    def embedded(self) -> bool:
        return self.name.startswith(EMBEDDED)

    @property
    def asked(self) -> dict[str, Any]:
        """The user's settings that shape its replies, and so its version."""
        others = {"body": self.body or None, "tools": self.tools}
        return self.given | {name: value for name, value in others.items() if value is not None}

    def over(self, defaults: Sampling) -> Self:
        """This model with `defaults` for the settings that it leaves open."""
        return self.model_copy(update={**defaults.given, **self.given})


def public_url(url: str | None) -> str | None:
    """`url` without the parts that may hold a credential."""
    if not url:
        return None
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
