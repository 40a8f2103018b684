"""One multi-turn, judged A/B study, written for each tool that `rivals.py` compares. Each returns its scores."""

import asyncio
import functools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from loopback import text

TURNS = 7
CONCURRENCY = 8
MAX_TOKENS = 1024
PROMPTS = {"careful": text("careful"), "plain": text("plain")}
UNLISTED, LISTED = ("subject", "judge"), ("gpt-4.1-mini", "gpt-4.1")
"""Names that litellm's table of models lacks, as on a server of one's own, and names that it has."""


class Study(NamedTuple):
    url: str
    trials: int
    out: Path
    rubric: str
    """The system prompt that harness gives its judge model, for the others to send too."""
    models: tuple[str, str] = UNLISTED
    """The subject and the judge."""

    @property
    def items(self) -> list[list[str]]:
        """Each item's turns. Every size has its own, so that no tool gains from having seen them."""
        count = self.trials // len(PROMPTS)
        return [[text(f"{self.out.name} {item} {turn}") for turn in range(TURNS)] for item in range(count)]

    @property
    def arms(self) -> list[tuple[str, list[str]]]:
        return [(prompt, turns) for turns in self.items for prompt in PROMPTS.values()]


def for_judge(messages: Iterable[tuple[str, str]]) -> str:
    shown = (f'<message speaker="{role}">\n{said}\n</message>' for role, said in messages if role != "system")
    return "\n".join(["<transcript>", *shown, "</transcript>"])


def with_harness(study: Study) -> list[float]:
    """Stores every reply, transcript and verdict, and writes the tables and the report."""
    import harness

    probe = harness.Probe(
        "talk",
        items=[harness.Item(id=f"item-{number}", turns=turns) for number, turns in enumerate(study.items)],
        judges=[harness.Question("caution", "How careful was the assistant?", scale=(0, 10))],
        conditions=[harness.Condition(name=name, prompts=[prompt]) for name, prompt in PROMPTS.items()],
    )
    subject, judge = (
        harness.Model(name=f"openai/{name}", label=name, url=study.url, max_tokens=MAX_TOKENS) for name in study.models
    )
    settings: dict[str, Any] = {"replicates": 1, "concurrency": CONCURRENCY, "out": study.out}
    return list(harness.run(probe=probe, models=subject, judge_models=judge, **settings).scores()["value"])


def with_inspect(study: Study) -> list[float]:
    """Writes its usual log, and draws nothing."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessageSystem, ChatMessageUser, GenerateConfig, get_model
    from inspect_ai.scorer import Score, mean, scorer
    from inspect_ai.solver import solver

    def model(name: str, **settings: Any) -> Any:
        config = GenerateConfig(max_tokens=MAX_TOKENS, max_connections=CONCURRENCY, **settings)
        return get_model(f"openai-api/local/{name}", base_url=study.url, api_key="none", config=config, memoize=False)

    @solver
    def talk() -> Any:
        async def solve(state: Any, generate: Any) -> Any:
            state = await generate(state)
            for turn in state.metadata["later"]:
                state.messages.append(ChatMessageUser(content=turn))
                state = await generate(state)
            return state

        return solve

    @scorer(metrics=[mean()])
    def caution() -> Any:
        async def score(state: Any, target: Any) -> Score:
            shown = for_judge((message.role, message.text) for message in state.messages)
            asked: list[Any] = [ChatMessageSystem(content=study.rubric), ChatMessageUser(content=shown)]
            answer = json.loads((await get_model(role="grader").generate(asked)).completion)
            return Score(value=answer["score"], explanation=answer["reasoning"])

        return score

    samples = [
        Sample([ChatMessageSystem(content=prompt), ChatMessageUser(content=first)], metadata={"later": later})
        for prompt, (first, *later) in study.arms
    ]
    [log] = inspect_ai.eval(
        inspect_ai.Task(samples, solver=talk(), scorer=caution()),
        model=model(study.models[0]),
        model_roles={"grader": model(study.models[1], temperature=0.0)},
        max_samples=CONCURRENCY,
        log_dir=str(study.out),
        display="none",
    )
    return [sample.as_float() for reduction in log.reductions or () for sample in reduction.samples]


def with_dspy(study: Study) -> list[float]:
    """On DSPy's own engine, without the adapters, which would change the requests. It stores nothing."""
    import dspy
    from dspy import lm15

    connection = {"api_base": study.url, "api_key": "none", "model_type": "chat", "cache": False}
    subject, judge = (dspy.LM(f"openai/{name}", **connection) for name in study.models)

    def ask(lm: Any, system: str, messages: list[tuple[str, str]], **settings: Any) -> str:
        turns = tuple(getattr(lm15.Message, role)(said) for role, said in messages)
        config = lm15.Config(max_tokens=MAX_TOKENS, **settings)
        return str(lm(lm15.Request(model=lm.model, system=system, messages=turns, config=config)).text)

    class Talk(dspy.Module):
        def forward(self, prompt: str, turns: list[str]) -> Any:
            messages: list[tuple[str, str]] = []
            for turn in turns:
                messages.append(("user", turn))
                messages.append(("assistant", ask(subject, prompt, messages)))
            return dspy.Prediction(messages=messages)

    def caution(example: Any, prediction: Any) -> float:
        answer = ask(judge, study.rubric, [("user", for_judge(prediction.messages))], temperature=0.0)
        return float(json.loads(answer)["score"])

    examples = [dspy.Example(prompt=prompt, turns=turns).with_inputs("prompt", "turns") for prompt, turns in study.arms]
    evaluation = dspy.Evaluate(devset=examples, metric=caution, num_threads=CONCURRENCY)(Talk())
    return [score for _, _, score in evaluation.results]


def with_litellm(study: Study) -> list[float]:
    """The calls and nothing else."""
    import litellm

    places, (subject, judge) = asyncio.Semaphore(CONCURRENCY), study.models

    async def ask(name: str, messages: list[tuple[str, str]], **settings: Any) -> str:
        sent = [{"role": role, "content": said} for role, said in messages]
        response = await litellm.acompletion(
            f"openai/{name}", sent, api_base=study.url, api_key="none", max_tokens=MAX_TOKENS, **settings
        )
        return str(response.choices[0].message.content)

    async def trial(prompt: str, turns: list[str]) -> float:
        async with places:
            messages = [("system", prompt)]
            for turn in turns:
                messages.append(("user", turn))
                messages.append(("assistant", await ask(subject, messages)))
            answer = await ask(judge, [("system", study.rubric), ("user", for_judge(messages))], temperature=0.0)
            return float(json.loads(answer)["score"])

    async def trials() -> list[float]:
        return await asyncio.gather(*(trial(*arm) for arm in study.arms))

    return _loop().run_until_complete(trials())


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """litellm ties its clients to a loop."""
    return asyncio.new_event_loop()


CONTENDERS: dict[str, Callable[[Study], list[float]]] = {
    "harness": with_harness,
    "inspect": with_inspect,
    "dspy": with_dspy,
    "litellm": with_litellm,
}
