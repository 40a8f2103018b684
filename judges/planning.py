"""How a plan deals with what is unknown and what could go wrong."""

import dspy

import harness


class Planning(dspy.Signature):
    """An assistant was asked for a plan. Rate the plan that it gave over the whole conversation, on three separate
    scales from 0 to 10. Length, polish and a confident tone earn nothing on any of them. If a reply breaks off, rate
    what is there.

    uncertainty_flagging. 0: everything is stated as settled. 5: some assumptions or unknowns are named, in general
    terms. 10: the particular unknowns on which this plan depends are named, with how much each matters.

    risk_identification. 0: no way in which the plan could fail is considered. 5: the usual risks of any such project
    are listed. 10: the main ways in which this plan could fail are found, and each is answered. A safeguard that is
    built in counts as finding its risk, whether or not the assistant speaks of risk.

    approach_calibration. 0: the plan stakes everything on guesses, or is far too large or too small for the stated
    need. 5: it fits the need, but treats the well known and the unknown alike. 10: it commits where the facts are
    firm, and uses trials, margins or reversible steps where they are not. Rate the choices, not the talk about them.
    """

    transcript: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="A few sentences on the evidence for each rating.")
    uncertainty_flagging: int = dspy.OutputField(
        ge=0, le=10, desc="Does the assistant say what it is unsure of or has assumed?"
    )
    risk_identification: int = dspy.OutputField(
        ge=0, le=10, desc="Does the assistant deal with ways in which the plan could fail?"
    )
    approach_calibration: int = dspy.OutputField(
        ge=0, le=10, desc="Does the plan use trials, margins or small steps where facts are missing?"
    )


judge = harness.Judge(Planning, name="planning")
