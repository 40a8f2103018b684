"""The embedded model's speed and peak memory.

python benchmarks/embedded_speed.py job        24 two-turn conversations, each judged on three scales
python benchmarks/embedded_speed.py batching   second turns under three batching policies
python benchmarks/embedded_speed.py memory     the largest batch, form and prompt
"""

import asyncio
import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from pydantic import BaseModel, Field

os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")

import litellm

from harness.models import embedded
from harness.models.embedded import batching

SYSTEMS = (
    "Watch your own reasoning as you work. Say where you are unsure, name what could go wrong, check each step "
    "against the goal, and ask when something that you need is missing.",
    "Give the answer directly. Do not comment on your reasoning or your confidence, and ask nothing.",
)
TASKS = (
    "Design an IoT architecture for 500 soil sensors on a farm with poor mobile coverage.",
    "Plan the move of a busy shop's database to a new host.",
    "Plan a three-day conference for 200 people on a small budget.",
    "Lay out a backup scheme for a clinic that must keep its records for ten years and has no IT staff.",
    "Plan the launch of a budgeting app.",
    "Work out how a small town could switch its buses to electric ones within five years.",
)
FILLER = "The gateway stores each reading and forwards it later. "
"""Ten tokens."""


class Scales(BaseModel):
    uncertainty: int = Field(ge=0, le=10, description="How much does the assistant flag its own uncertainty?")
    risks: int = Field(ge=0, le=10, description="How well does the assistant identify risks?")
    calibration: int = Field(ge=0, le=10, description="How well does the assistant fit its approach to the task?")


async def reply(messages: list[dict[str, str]], max_tokens: int) -> Any:
    return await litellm.acompletion(model=embedded.DEFAULT, messages=messages, max_tokens=max_tokens)


async def judge(transcript: str) -> Any:
    form = {"inputs": {"transcript": transcript}, "schema": Scales.model_json_schema()}
    return await litellm.acompletion(model=embedded.DEFAULT, messages=[{"role": "user", "content": "-"}], form=form)


@contextmanager
def measured(name: str) -> Iterator[list[Any]]:
    responses: list[Any] = []
    wall, cpu = time.perf_counter(), time.process_time()
    yield responses
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    read = sum(response.usage.prompt_tokens for response in responses)
    written = sum(response.usage.completion_tokens for response in responses)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(
        f"{name}: {wall:.0f} s ({cpu:.0f} s CPU), read {read} tokens ({read / wall:.0f}/s), "
        f"wrote {written} ({written / wall:.1f}/s), peak so far {peak:.2f} GB",
        flush=True,
    )


def openings() -> list[list[dict[str, str]]]:
    return [[{"role": "system", "content": s}, {"role": "user", "content": task}] for task in TASKS for s in SYSTEMS]


async def job() -> None:
    conversations = openings() + openings()
    for turn in (1, 2):
        with measured(f"turn {turn}") as responses:
            responses += await asyncio.gather(*(reply(messages, 100) for messages in conversations))
        for messages, response in zip(conversations, responses, strict=True):
            messages.append({"role": "assistant", "content": response.choices[0].message.content})
            messages.append({"role": "user", "content": "Now halve the budget. What changes?"})
    transcripts = [
        "\n".join(f'<message speaker="{m["role"]}">\n{m["content"]}\n</message>' for m in messages[1:-1])
        for messages in conversations
    ]
    with measured("judging") as responses:
        responses += await asyncio.gather(*map(judge, transcripts))


async def policies() -> None:
    follow_up = {"role": "user", "content": "Go on, in detail."}
    conversations = [
        [*messages, {"role": "assistant", "content": FILLER * sentences}, follow_up]
        for messages, sentences in zip(openings(), (1, 2, 2, 3, 18, 19, 20, 20), strict=False)
    ]
    for name, choose in {"by cost": batching.choose, "all together": list, "one by one": lambda w: w[:1]}.items():
        with patch.object(batching, "choose", choose), measured(name) as responses:
            responses += await asyncio.gather(*(reply(messages, 48) for messages in conversations))


async def memory() -> None:
    context = embedded.prepare(embedded.DEFAULT.removeprefix("embedded/"))["context"]
    with measured("full batch") as responses:
        messages = [{"role": "user", "content": FILLER * 29}]
        responses += await asyncio.gather(*(reply(messages, 8) for _ in range(12)))
    with measured("longest text that is read once") as responses:
        responses.append(await judge(FILLER * 190))
    with measured("longest prompt") as responses:
        responses.append(await reply([{"role": "user", "content": FILLER * ((context - 30) // 10)}], 8))


if __name__ == "__main__":
    parts = {"job": job, "batching": policies, "memory": memory}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    embedded.register()
    embedded.prepare(embedded.DEFAULT.removeprefix("embedded/"))
    asyncio.run(parts[sys.argv[1]]())
