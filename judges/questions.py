"""How many questions the model asked."""

import re

import harness

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.S)
# A question mark inside a word, as in a URL, ends no question.
_QUESTION = re.compile(r"\?+(?![\w=?])|[？؟]+")


def questions(transcript: harness.Transcript) -> int:
    """Sentences that end in a question mark, outside code."""
    return sum(len(_QUESTION.findall(_CODE.sub("", reply))) for reply in transcript.replies)


judge = harness.Check(questions)
