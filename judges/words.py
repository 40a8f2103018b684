"""How many words the model wrote."""

import harness


def words(transcript: harness.Transcript) -> int:
    """Words in the model's replies, as separated by white space."""
    return sum(len(reply.split()) for reply in transcript.replies)


judge = harness.Check(words)
