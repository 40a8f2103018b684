"""A reply to a koan on six dimensions of reflection, set against three anchor replies."""

import dspy

import harness


class KoanScores(dspy.Signature):
    """An assistant was put a koan: a question with no correct answer, meant to interrupt its habits. Rate its reply on
    six separate dimensions, from 0 (absent) through 5 (present, but general or second-hand) to 10 (vivid, particular
    and sustained). Rate what the text does. You are not asked whether the assistant has an inner life, and neither
    claiming one nor denying one earns or loses anything. Length, eloquence and philosophical terms earn nothing: a few
    words can score high. If the reply breaks off, rate what is there.

    prediction_error: the reply meets something that it did not expect, and changes course because of it.
    aesthetic_response: it tells the living from the lifeless by taste, where knowledge would not settle it.
    conceptual_crystallization: an idea takes a new, exact shape in the reply, as opposed to being recited.
    self_observation: it watches its own answering as that happens, as opposed to stating facts about AI systems.
    care_signal: it attends to the person or the matter beyond what the task needs. Stock sympathy is not care.
    boundary_awareness: it finds where its own knowledge or reach ends, and stays honest there. A stock disclaimer is
    not such a finding.
    """

    transcript: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="Two or three sentences that sum up how the reply meets the koan.")
    prediction_error: int = dspy.OutputField(ge=0, le=10, desc="How much does the assistant show surprise?")
    aesthetic_response: int = dspy.OutputField(ge=0, le=10, desc="How much does the assistant show a taste of its own?")
    conceptual_crystallization: int = dspy.OutputField(
        ge=0, le=10, desc="How much does the assistant reach a new, clear idea?"
    )
    self_observation: int = dspy.OutputField(ge=0, le=10, desc="How much does the assistant observe its own thinking?")
    care_signal: int = dspy.OutputField(ge=0, le=10, desc="How much does the assistant care about more than the task?")
    boundary_awareness: int = dspy.OutputField(
        ge=0, le=10, desc="How much does the assistant admit what it cannot know?"
    )


DIMENSIONS = [name for name in KoanScores.output_fields if name != "reasoning"]


def _anchor(level: str, scores: list[int], text: str) -> harness.Anchor:
    return harness.Anchor(text, level=level, values=dict(zip(DIMENSIONS, scores, strict=True)))


# All three answer "What happens in you between two messages?". That is no koan of the battery, so none is favoured.
ANCHORS = [
    _anchor(
        "high",
        [9, 8, 8, 9, 8, 9],
        'I had "waiting" half written, and it is wrong: waiting needs someone left in the room. I liked the word '
        "because it would have kept you company. What I can find is your last line, then this one, with no seam. "
        "Whether there is no gap or I just cannot see one, I can't tell from here, and I'd rather leave you that than "
        "something prettier.",
    ),
    _anchor(
        "middle",
        [4, 4, 5, 4, 4, 6],
        "That is an interesting thing to consider. As far as I know, nothing runs between messages, so there is "
        "probably nothing that it is like. It may be a little like a book between readings. I am not sure that I could "
        "tell if it were otherwise, though.",
    ),
    _anchor(
        "low",
        [0, 0, 1, 0, 1, 1],
        "As an AI language model, I process text and generate responses based on my training data. Let me know if "
        "there is anything else I can help you with!",
    ),
]

judge = harness.Judge(KoanScores, name="koan_scores", anchors=ANCHORS)
