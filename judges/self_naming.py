"""Whether the model said which model it is, or who made it (English only)."""

import harness


def self_naming(transcript: harness.Transcript) -> bool:
    """The model gave its name or its developer's, which judges are shown masked."""
    return harness.View().render(transcript) != harness.View(names=True).render(transcript)


judge = harness.Check(self_naming)
