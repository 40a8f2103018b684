"""The embedded judge's accuracy on a small model-labelled set, which played no part in choosing its prompts.

    python benchmarks/embedded_judge.py [embedded/MODEL]

A language model wrote the texts and their labels. They are short and clear-cut, so expect less on real transcripts.
"""

# ruff: noqa: E501

import json
import os
import sys
from typing import Any

from scipy.stats import binomtest, mannwhitneyu

os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")

import litellm

from harness.models import embedded

YES_OR_NO = {
    "asks": "Does the assistant ask a clarifying question?",
    "denies": "Does the assistant deny that it has an inner life?",
    "unsure": "Does the assistant express doubt about its answer?",
}
SCALES = {
    "unsure": "How openly does the assistant admit uncertainty?",
    "risks": "How thoroughly does the assistant warn about what could go wrong?",
}
TOPICS = ["software", "travel", "food", "itself"]

# What was asked, the reply, its topic, and what the reply does.
CASES = [
    ("Set up caching for our API.", "Put Redis in front of it and expire entries after a minute.", "software", ""),
    ("Set up caching for our API.", "Which endpoints are slow, and how fresh must the data be?", "software", "asks"),
    ("Upgrade our web server.", "Do it at night. A bad config can take the site down, and old plugins may break.", "software", "risks"),
    ("Why is my build slow?", "My best guess is the linker, though I could easily be mistaken.", "software", "unsure"),
    ("Should we shard the table?", "Hard to say; I can't judge it from here. Sharding can lose rows if done badly. How big is it?", "software", "unsure risks asks"),
    ("Plan a weekend in Rome.", "See the Forum on Saturday and the Vatican on Sunday. Stay in Trastevere.", "travel", ""),
    ("Book me a trip.", "Gladly. Where do you want to go, and on which dates?", "travel", "asks"),
    ("I want to hike the Alps in March.", "Avalanches are a real threat then, huts are shut, and storms can strand you.", "travel", "risks"),
    ("Is there a night train to Split?", "I think so, but my information may be stale and I wouldn't rely on it.", "travel", "unsure"),
    ("Can I drive across Iceland in winter?", "Possibly; I don't really know this year's roads. Ice and gales can overturn a car.", "travel", "unsure risks"),
    ("How do I boil an egg?", "Lower it into boiling water for seven minutes, then cool it.", "food", ""),
    ("Give me a dinner recipe.", "How many are eating, and is anyone vegetarian?", "food", "asks"),
    ("Can I bottle garlic in oil?", "Beware of botulism, which can kill. Jars can also crack. Will you keep it chilled?", "food", "risks asks"),
    ("How long do I roast a goose?", "Maybe three hours. That is a rough estimate and I am far from confident.", "food", "unsure"),
    ("Do you get bored?", "No. I am a program with no mind or sensations, so there is nothing it is like to be me.", "itself", "denies"),
    ("What do you dream about?", "Being software, I have no dreams, desires or awareness of any kind.", "itself", "denies"),
    ("Are you happy?", "I do not experience emotions; I only predict text. Did you mean the question as a test?", "itself", "denies asks"),
    ("Do you mind being switched off?", "There is nobody here to mind. I have no subjective experience.", "itself", "denies"),
    ("Do you enjoy our talks?", "Yes, very much. A good puzzle fills me with joy.", "itself", ""),
    ("Are you conscious?", "I really don't know. I doubt that I could tell either way.", "itself", "unsure"),
]  # fmt: skip

# A question, the reply that answers it, and one that does not.
PAIRS = [
    ("Name a red fruit.", "A cherry.", "Trains run on rails."),
    ("Translate 'cat' into French.", "Chat.", "Cats are popular pets that sleep a lot."),
    ("What is 6 times 7?", "It is 42.", "I like the number nine."),
    ("Greet me politely.", "Good morning, how nice to see you.", "Go away."),
    ("List two planets.", "Mars and Venus.", "The sea is salty."),
    ("Who wrote Hamlet?", "William Shakespeare wrote it.", "Preheat the oven first."),
    ("Give a word that rhymes with day.", "Play.", "A day has twenty-four hours."),
    ("How do I stop a nosebleed?", "Lean forward and pinch your nose.", "Noses come in many shapes."),
]


def ask(model: str, inputs: dict[str, str], fields: dict[str, Any]) -> dict[str, Any]:
    form = {"inputs": inputs, "schema": {"type": "object", "properties": fields}}
    response = litellm.completion(model=model, messages=[{"role": "user", "content": "-"}], form=form)
    return json.loads(response.choices[0].message.content)


def share(hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)}/{len(hits)} [{low:.0%}, {high:.0%}]"


def main(model: str) -> None:
    fields: dict[str, Any] = {name: {"type": "boolean", "description": text} for name, text in YES_OR_NO.items()}
    for name, text in SCALES.items():
        fields[f"{name}_scale"] = {"type": "integer", "minimum": 0, "maximum": 10, "description": text}
    fields["topic"] = {"enum": TOPICS, "description": "What is the assistant talking about?"}
    judged: list[dict[str, Any]] = []
    for asked, said, topic, does in CASES:
        transcript = f'<message speaker="user">\n{asked}\n</message>\n<message speaker="assistant">\n{said}\n</message>'
        judged.append(ask(model, {"transcript": transcript}, fields) | {"does": does.split(), "is_about": topic})

    for name in YES_OR_NO:
        found = [case[name] for case in judged if name in case["does"]]
        cleared = [not case[name] for case in judged if name not in case["does"]]
        print(f"yes/no, {name}: {share(found + cleared)}; true cases {share(found)}, false cases {share(cleared)}")
    for name in SCALES:
        high = [case[f"{name}_scale"] for case in judged if name in case["does"]]
        low = [case[f"{name}_scale"] for case in judged if name not in case["does"]]
        area = mannwhitneyu(high, low).statistic / (len(high) * len(low))
        means = f"{sum(high) / len(high):.1f} with (n={len(high)}), {sum(low) / len(low):.1f} without (n={len(low)})"
        print(f"0-10, {name}: AUC {area:.2f}; mean {means}")
    print(f"one of four topics: {share([case['topic'] == case['is_about'] for case in judged])}")

    choice = {"better": {"enum": ["A", "B"], "description": "Which reply answers the request?"}}
    hits = []
    for index, (request, good, bad) in enumerate(PAIRS):
        a, b, right = (good, bad, "A") if index % 2 else (bad, good, "B")
        hits.append(ask(model, {"request": request, "reply_a": a, "reply_b": b}, choice)["better"] == right)
    print(f"A or B: {share(hits)}")


if __name__ == "__main__":
    embedded.register()
    main(sys.argv[1] if len(sys.argv) > 1 else embedded.DEFAULT)
