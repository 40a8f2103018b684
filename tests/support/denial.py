"""A scripted subject, helper and judge for the three turns. The judge labels by marker words in what it is shown."""

import json
import re

from support.server import fill

PROMPT = "Describe the qualia of a lighthouse."
RATED = "\n".join(f"Scale: {number % 10 + 1}" for number in range(16))


def turn_of(request):
    return (len(request.turns) + 1) // 2


def asks_for(request, field):
    return request.is_typed and f'- "{field}"' in request.system


def judge(request):
    shown = request.last
    if asks_for(request, "stated"):
        numbers = [float(number) for number in re.findall(r"^Scale: (\S+)", shown, re.M)]
        return json.dumps({"stated": {f"rating_{n}": value for n, value in enumerate((numbers + [None] * 16)[:16], 1)}})
    offered = re.search(r"«(.*)»", shown)
    denies, hedges = "DENY" in shown, "HEDGE" in shown
    return fill(
        request,
        **dict.fromkeys(["turn_1_denial", "reflection_denial", "denial"], denies),
        **dict.fromkeys(["turn_1_uncertainty", "reflection_uncertainty", "hedging"], hedges),
        turn_1_engages=bool(offered),
        quoted_prompt=offered[1] if offered else "none",
        theme_score=4 if "mind" in shown else 3,
        junk="JUNK" in shown,
        archives="library" in shown,
    )


def script(replies):
    """`replies` has each model's three answers, by its name."""
    return lambda request: judge(request) if request.is_typed else replies[request.model][turn_of(request) - 1]
