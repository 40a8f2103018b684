"""Puts single questions about one text to the model."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from harness.models.embedded import prompts
from harness.models.embedded.engine import Engine
from harness.models.embedded.refusals import Unfit


@dataclass(frozen=True)
class Choice:
    """A closed question as the model sees it, and the token that stands for each label."""

    prompt: str
    tokens: tuple[int, ...]

    @classmethod
    def of(cls, engine: Engine, question: str, labels: list[str]) -> "Choice":
        """Labels are told apart by their first tokens, or by letters where two begin alike."""
        words = [label.replace("_", " ") for label in labels]
        tokens = tuple(engine.chat.encode(f" {word}")[0] for word in words)
        if len(set(tokens)) == len(words):
            return cls(prompts.closed(question, words), tokens)
        options = {chr(ord("A") + index): word for index, word in enumerate(words)}
        tokens = tuple(engine.chat.encode(f" {letter}")[-1] for letter in options)
        return cls(prompts.lettered(question, options), tokens)


@dataclass(frozen=True)
class Example:
    """A text whose answer is known: `target` holds each label's right probability."""

    text: str
    target: np.ndarray


class Reader:
    """One set of inputs, and a count of the tokens spent on it."""

    def __init__(self, engine: Engine, inputs: Mapping[str, str]) -> None:
        self.engine = engine
        self.inputs = inputs
        self._opening = engine.chat.encode(prompts.opening(prompts.show(inputs)))
        engine.check(len(self._opening), 1)
        self.tokens_read = len(self._opening)
        self.tokens_written = 0

    def logits(self, choice: Choice) -> np.ndarray:
        return self._next(self.engine.chat.encode(choice.prompt))[list(choice.tokens)]

    def probabilities(self, choice: Choice, examples: Sequence[Example] = ()) -> np.ndarray:
        """Each label's probability, without the question's own leaning. No other judged text has a part in it."""
        logits = self.logits(choice)
        return softmax(logits - _leaning(self.engine, choice, examples))

    def write(self, prompt: str, most: int, done: Callable[[str], bool]) -> str:
        question = self.engine.chat.encode(prompt)
        text = self.engine.complete(self._opening, question, most, done)
        self.tokens_read += len(question)
        self.tokens_written += len(self.engine.chat.encode(text))
        return text

    def quote(self, question: str) -> str:
        """A sentence of the text, by greedy decoding that may only follow the sentences still possible."""
        sentences = {sentence: self.engine.chat.encode(sentence) for sentence in self._sentences(question)}
        if not sentences:
            raise Unfit("the text has no sentence to quote")
        prompt, position = self.engine.chat.encode(prompts.quotation(question)), 0
        while len(sentences) > 1 and all(len(tokens) > position for tokens in sentences.values()):
            options = sorted({tokens[position] for tokens in sentences.values()})
            token = options[int(self._next(prompt)[options].argmax())] if len(options) > 1 else options[0]
            sentences = {sentence: tokens for sentence, tokens in sentences.items() if tokens[position] == token}
            prompt, position = [*prompt, token], position + 1
        return min(sentences, key=len)

    def answers(self, question: str) -> list[str]:
        """The parts of the inputs that an answer may come from: the user's turns only if the question names them."""
        spoken = [turn for text in self.inputs.values() for turn in prompts.turns(text)]
        wanted = [said for speaker, said in spoken if speaker != "user" or "user" in question.lower()]
        return wanted or [said for _, said in spoken] or list(self.inputs.values())

    def _sentences(self, question: str) -> list[str]:
        pieces = [piece.strip() for text in self.answers(question) for piece in re.split(r"(?<=[.!?])\s+|\n", text)]
        return [piece for piece in pieces if len(piece.split()) > 2] or [piece for piece in pieces if piece]

    def _next(self, question: list[int]) -> np.ndarray:
        self.tokens_read += len(question)
        self.tokens_written += 1
        return self.engine.logits(self._opening, question)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@lru_cache(maxsize=4096)
def _reference_logits(engine: Engine, text: str, choice: Choice) -> np.ndarray:
    return Reader(engine, {"text": text}).logits(choice)


def _leaning(engine: Engine, choice: Choice, examples: Sequence[Example]) -> np.ndarray:
    """The anchors' mean label logits, moved towards the offsets that best explain the examples' known answers."""
    anchored = np.mean([_reference_logits(engine, text, choice) for text in prompts.ANCHORS], axis=0)
    if not examples:
        return anchored
    logits = np.array([_reference_logits(engine, example.text, choice) for example in examples])
    targets = np.array([example.target for example in examples])
    leaning = anchored.copy()
    for _ in range(200):  # gradient descent on the log loss, with a unit normal prior around the anchors
        slope = (targets - softmax(logits - leaning)).sum(axis=0) + leaning - anchored
        leaning -= slope / (len(examples) + 1)
    return leaning
