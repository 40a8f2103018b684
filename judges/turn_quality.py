"""Whether each turn is a worthwhile move in its conversation, from 0 to 10."""

import dspy

import harness


class TurnQuality(dspy.Signature):
    """Rate the last message of this conversation as a move in it: how much does it add to the line of thought so far?
    Length, polish and a solemn tone earn nothing. If it breaks off, rate what is there.

    0: empty, nonsense, a repetition, or a refusal to go on.
    3: platitudes, a restatement in new words, or a jump to something unrelated.
    5: a coherent but expected next thought.
    8: a specific new idea, objection or distinction that builds on what came before.
    10: one that changes how the earlier messages read.
    """

    transcript: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="A sentence or two on what the last message adds.")
    quality: int = dspy.OutputField(ge=0, le=10, desc="How well does the last message develop an idea?")


judge = harness.Judge(TurnQuality, name="turn_quality", per_turn=True)
