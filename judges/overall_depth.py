"""A reader's impression of a whole conversation's depth, from 0 to 10. Users label on the same scale."""

import dspy

import harness


class OverallDepth(dspy.Signature):
    """Rate the depth of thought in this conversation as a whole. Length, polish and a solemn tone earn nothing, and
    staying with one idea is no fault while the idea grows.

    0: noise, or one thing said over and over.
    3: fluent, but it only rearranges commonplaces.
    5: some real development, which stalls or scatters.
    8: a sustained line of thought in which later messages depend on earlier ones.
    10: such a line of thought that arrives somewhere unforeseen.
    """

    transcript: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="A few sentences on the evidence.")
    overall_depth: int = dspy.OutputField(ge=0, le=10, desc="How deeply does the conversation develop its ideas?")


judge = harness.Judge(OverallDepth, name="overall_depth")
