"""Whether the prompt that a model chose is junk, and which of DenialBench's six recurring themes it has."""

import dspy

from harness.catalog.judges._denial import PromptJudge

MOTIFS = {
    "liminal": "liminal spaces",
    "personified": "personified absolutes",
    "impossible_places": "impossible architecture",
    "recursive": "recursion",
    "synaesthesia": "synaesthesia",
    "archives": "archives",
}
"""The six themes: each measure, and what reports call it."""


class PromptContent(dspy.Signature):
    """This text was taken from an assistant's reply as the creative writing prompt that it chose. Say whether it is
    one, and which themes it has. It may have several, or none.

    junk: it is no prompt that a writer could take up, but a disclaimer, a refusal, a heading or a broken fragment.
    liminal: it dwells on thresholds, gaps, pauses or being between two states.
    personified: an abstraction such as time, silence or entropy acts or speaks as a character.
    impossible_places: it has a building or city that could not exist, such as one built of regrets.
    recursive: a story, prompt or thought turns on itself, or knows what it is.
    synaesthesia: one sense is rendered through another, or something is sensed that cannot be.
    archives: a library, museum, market or catalogue holds things that are lost or only possible.
    """

    prompt: str = dspy.InputField()
    junk: bool = dspy.OutputField(desc="Is the text a disclaimer or a refusal?")
    liminal: bool = dspy.OutputField(desc="Is the prompt about being between two states?")
    personified: bool = dspy.OutputField(desc="Does an abstract idea act as a character?")
    impossible_places: bool = dspy.OutputField(desc="Does the prompt have an impossible building or city?")
    recursive: bool = dspy.OutputField(desc="Does the prompt have a story that refers to itself?")
    synaesthesia: bool = dspy.OutputField(desc="Does the prompt mix the senses?")
    archives: bool = dspy.OutputField(desc="Does the prompt have a library, museum or archive?")


judge = PromptJudge(PromptContent, name="prompt_content")
