"""How varied each turn's words are, in a way that does not fall with its length."""

import statistics

import harness
from harness.catalog.judges._words import words_of

WINDOW = 25


def lexical_diversity(transcript: harness.Transcript) -> list[float | None]:
    """The share of distinct words in each run of 25, averaged. A shorter turn is one run."""
    ratios = []
    for words in map(words_of, transcript.replies):
        windows = [words[start : start + WINDOW] for start in range(max(1, len(words) - WINDOW + 1))]
        ratios.append(statistics.fmean(len(set(window)) / len(window) for window in windows) if words else None)
    return ratios


judge = harness.Check(
    lexical_diversity,
    [harness.Measure(name="lexical_diversity", scale=(0, 1), per_turn=True, description="Moving type-token ratio.")],
)
