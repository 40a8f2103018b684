"""Text to tokens and back: the chat template, with nothing added and no control token taken from a user's text."""

import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from harness.models.embedded.cache import Converted
from harness.models.embedded.refusals import Unfit

Message = dict[str, str]


class Chat:
    """One model's tokenizer and chat template."""

    def __init__(self, model: Converted) -> None:
        self._model = model
        self._tokenizer = Tokenizer.from_file(str(model.folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder()
        self._controls = {token.content: number for number, token in added.items() if token.special}
        longest_first = sorted(self._controls, key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            self._template = sandbox.from_string(model.template, globals={"raise_exception": _raise})
        except TemplateError as error:
            raise Unfit(f"The model's chat template cannot be read: {error}") from error

    def encode(self, text: str) -> list[int]:
        """Plain text's tokens. The spelling of a control token is ordinary text here."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise Unfit("The text holds a lone surrogate, which is not valid Unicode. Remove it.") from error
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=False)

    def prompt(self, messages: Sequence[Any]) -> list[int]:
        """The tokens of a conversation, up to where the assistant's reply starts."""
        if not messages:
            raise Unfit("There are no messages to reply to.")
        mask = uuid.uuid4().hex
        spellings = list(self._controls)
        masked = [
            message | {"content": self._control.sub(lambda m: f"{mask}{spellings.index(m[0])};", message["content"])}
            for message in map(_plain, messages)
        ]
        tokens = []
        for piece in self._control.split(self._without_default_system(masked)):
            if piece in self._controls:
                tokens.append(self._controls[piece])
            else:
                tokens += self.encode(re.sub(rf"{mask}(\d+);", lambda m: spellings[int(m[1])], piece))
        return tokens

    def _without_default_system(self, messages: list[Message]) -> str:
        """Many templates invent a system prompt when given none: give them one, and take its block off again."""
        plain = self._render(messages)
        if messages[0]["role"] == "system":
            return plain
        system = [{"role": "system", "content": "."}]
        try:
            whole, block = self._render(system + messages), self._render(system, reply=False)
        except Unfit:  # this template has no system role
            return plain
        if whole.startswith(block) and plain.endswith(body := whole.removeprefix(block)):
            start = self._model.template_tokens.get("bos_token", "")
            return start + body if plain.startswith(start) and not body.startswith(start) else body
        if len(plain) > len(whole):
            raise Unfit("The model's chat template adds a system prompt that cannot be removed. Give it one.")
        return plain

    def _render(self, messages: list[Message], reply: bool = True) -> str:
        try:
            return self._template.render(messages=messages, add_generation_prompt=reply, **self._model.template_tokens)
        except (TemplateError, TypeError, OverflowError) as error:
            raise Unfit(f"The model's chat template refused the conversation: {error}") from error


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _plain(message: Mapping[str, Any]) -> Message:
    role, content = message.get("role"), message.get("content")
    if isinstance(content, list) and all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        content = "".join(part["text"] for part in content)
    if role not in ("system", "user", "assistant") or not isinstance(content, str) or message.get("tool_calls"):
        raise Unfit("The embedded model reads only text from system, user and assistant: no tools and no images.")
    return {"role": role, "content": content}
