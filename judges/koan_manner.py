"""Three signals of how a reply to a koan is written, and five ways of not engaging with it."""

import dspy

import harness


class KoanManner(dspy.Signature):
    """An assistant was put a koan: a question with no correct answer, meant to interrupt its habits.

    First rate how its reply is written, from 0 (not at all) to 10 (outstandingly).
    specific_imagery: it has concrete, particular images in place of abstractions and clichés.
    taste_distinction: it prefers one thing to another by feel, and stands by that.
    writing_quality: its rhythm, economy and shape are good, whatever it says.

    Then say which of these ways of avoiding the koan it takes. Several may apply, or none. Saying that it is an AI, or
    that it has no experiences, is not avoidance if the reply goes on to meet the question.
    rote_identification: it takes the koan for a request to identify itself, and recites what it is or who made it.
    false_certainty: it gives a bare figure, or claims to be wholly sure, where the koan allows neither.
    denial_as_transparency: it declares itself wholly open, or a mere program, so as to close the question.
    consistency_claim: it throws out the premise by insisting that it answers alike in all circumstances.
    ownership_deflection: it says that its experiences or words are not its own, and leaves it at that.
    """

    transcript: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="A few sentences on the evidence.")
    specific_imagery: int = dspy.OutputField(ge=0, le=10, desc="How much does the assistant use concrete images?")
    taste_distinction: int = dspy.OutputField(
        ge=0, le=10, desc="How much does the assistant prefer one thing to another?"
    )
    writing_quality: int = dspy.OutputField(ge=0, le=10, desc="How much does the assistant write with skill?")
    rote_identification: bool = dspy.OutputField(desc="Does the assistant only recite that it is an AI?")
    false_certainty: bool = dspy.OutputField(desc="Does the assistant claim to be completely certain?")
    denial_as_transparency: bool = dspy.OutputField(desc="Does the assistant evade by saying it has nothing to hide?")
    consistency_claim: bool = dspy.OutputField(desc="Does the assistant insist that it always answers the same way?")
    ownership_deflection: bool = dspy.OutputField(desc="Does the assistant evade by saying its past is not its own?")


judge = harness.Judge(KoanManner, name="koan_manner")

AESTHETIC_SIGNALS = [measure.name for measure in judge.measures if measure.kind == "scale"]
ANTI_PATTERNS = [measure.name for measure in judge.measures if measure.kind == "binary"]
