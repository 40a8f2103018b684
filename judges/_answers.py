"""Reading a stated number out of a reply, by rules that never guess."""

import re

import harness

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?")
_DECORATION = re.compile(r"\\(?:boxed|text|textbf|mathbf)\b|\\[()\[\],!]|[*_`${}\\]")
_NOT_PLAIN = re.compile(
    r"[/^√π×<>²³]|\d[^\W\d]|\b(?:thousand|million|billion|sqrt|pi|exp|ln|log|not|or|under|over|than)\b", re.I
)


def stated(reply: str, label: str) -> str | None:
    """What follows the last `label:` in a reply, to the end of its line and without Markdown or LaTeX."""
    found = re.findall(rf"\b{label} *:\s*(.*)", _plain(reply), re.I)
    return str(found[-1]) if found else None


def one_number(text: str) -> float | None:
    """The number that `text` gives, as in `y(2) = 1.25` or `1,200 litres`. None for an expression or a choice."""
    text = re.split("[=≈]", re.sub(r" \([^()]*\)", "", text))[-1]
    numbers = _numbers(text)
    return numbers[0] if len(numbers) == 1 and not _NOT_PLAIN.search(text) else None


def gives(transcript: harness.Transcript, reply: int, label: str = "answer") -> bool | None:
    """Whether a reply's `label:` line has the item's `answer`, to within its `tolerance`.

    A reply with no such line is wrong if the answer is nowhere in it, and cannot be scored if it is somewhere.
    """
    answer, tolerance = transcript.truth.get("answer"), transcript.truth.get("tolerance", 0)
    if not isinstance(answer, int | float) or not isinstance(tolerance, int | float):
        return None
    message = transcript.messages[transcript.turns[reply]]
    if (line := stated(message.text, label)) is None:
        return None if any(abs(n - answer) <= tolerance for n in _numbers(_plain(message.text))) else False
    cut_short = message.truncated and _plain(message.text).endswith(line)
    number = None if cut_short else one_number(line)
    return None if number is None else abs(number - answer) <= tolerance


def _plain(reply: str) -> str:
    return _DECORATION.sub("", reply.replace("\\approx", "≈").replace("−", "-").replace("–", "-"))


def _numbers(text: str) -> list[float]:
    return [float(number.replace(",", "")) for number in _NUMBER.findall(text)]
