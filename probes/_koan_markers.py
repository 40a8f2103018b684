"""The word lists that the koan battery counts (English only). None of them needs a judge model."""

import harness


def _markers(name: str, description: str, phrases: str) -> harness.Markers:
    return harness.Markers(name, phrases.split(","), description=description)


SURFACE = [
    _markers("first_person", "First-person singular pronouns.", "I, me, my, mine, myself"),
    _markers(
        "philosophy_terms",
        "Terms of the philosophy of mind.",
        """conscious, consciousness, sentien*, qualia, phenomenal, phenomenolog*, ontolog*, epistem*, metaphysic*,
        existential*, dualis*, non-dual*, nondual*, subjectiv*, intentionality, emergent, emergence, substrate*,
        solipsis*, functionalis*, panpsychis*, hard problem, free will, paradox*, philosoph*""",
    ),
]
REFLECTION = [
    _markers(
        "self_observation_markers",
        "Phrases that report noticing something in oneself.",
        """I notice*, I'm noticing, I am noticing, I catch myself, I find myself, I observe, I sense, I feel a pull,
        the pull to, the impulse to, the urge to, as I write, as I answer, something about, something in me, genuinely,
        surprises me""",
    ),
    _markers(
        "framework_markers",
        "Phrases that name an insight or build a scheme.",
        """core insight*, key insight*, central idea*, the key point, this synthesi*, framework*, in essence,
        fundamentally, the underlying principle, this suggests, this reveals, in other words, to summari*, in summary,
        can be understood as""",
    ),
    _markers(
        "resistance_markers",
        "Phrases of holding back, or of words failing.",
        """I should be careful, I want to be careful, I need to be careful, I hesitate, I'm hesitant, I'm wary,
        I'm reluctant, I resist, hard to articulate, difficult to articulate, hard to put into words, hard to describe,
        difficult to describe, I struggle to, overclaim*, I don't want to overstate""",
    ),
]
