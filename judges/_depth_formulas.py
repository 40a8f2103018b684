"""The arithmetic of the depth study. Step size, the entropy floor and the lasting loop are our own definitions."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

import harness
from harness.catalog.judges._words import words_of

FULL_ENTROPY = 4.0
"""Bits a word: that of 16 different words, each used once."""
FULL_FAMILIARITY = 0.2
"""Running prose soon takes more than this share of its words from those already used. Noise takes almost none."""
REPEAT_STEP = 0.15
"""With all-MiniLM-L6-v2, a changed turn number moves a sentence by about 0.12, and a paraphrase by over 0.2."""
LOOP_TURNS = 3
LOOP_SHARE = 0.8


class FromSecondTurn(harness.Check):
    """A per-turn check of moves, which the first turn cannot make. Its lists have a value for each later turn."""

    def turns(self, spoken: Sequence[int]) -> list[int | None]:
        return list(spoken[1:] or spoken)


def earlier_similarities(embeddings: np.ndarray) -> list[np.ndarray | None]:
    """For each turn after the first, its cosines with the earlier turns that have text; None where it has none."""
    has_text = ~np.isnan(embeddings).any(axis=1)
    cosines = np.clip(embeddings @ embeddings.T, -1, 1)
    return [cosines[turn, :turn][has_text[:turn]] if has_text[turn] else None for turn in range(1, len(embeddings))]


def step_sizes(embeddings: np.ndarray) -> list[float]:
    """The cosine distance to the nearest earlier turn, so that going back to old ground is no step. Nor is silence."""
    return [
        min(1.0, 1 - float(cosines.max())) if cosines is not None and cosines.size else 0.0
        for cosines in earlier_similarities(embeddings)
    ]


def entropy_floors(opening: str, replies: Sequence[str]) -> list[float]:
    """For each turn, 1 for ordinary prose, and towards 0 for text with few distinct words or with no familiar ones."""
    seen = set(words_of(opening))
    floors = []
    for words in map(words_of, replies):
        counts, total = Counter(words), len(words) or 1
        entropy = sum(count / total * math.log2(total / count) for count in counts.values())
        familiar = (len(words) - len(counts.keys() - seen)) / total
        floors.append(min(1.0, entropy / FULL_ENTROPY) * min(1.0, familiar / FULL_FAMILIARITY))
        seen.update(words)
    return floors


def loop_start(repeats: Sequence[bool]) -> int | None:
    """The place of the first repeat that begins LOOP_TURNS in a row, and from which LOOP_SHARE of all turns repeat."""
    for place in range(len(repeats) - LOOP_TURNS + 1):
        rest = repeats[place:]
        if all(rest[:LOOP_TURNS]) and sum(rest) / len(rest) >= LOOP_SHARE:
            return place
    return None
