import json

import pytest
from click.testing import CliRunner

from harness.cli.main import main
from harness.records import AnalysisPlan, Contrast, Measure, Message, Missing, Party, Rater, Transcript, Verdict, now
from harness.store.folder import RunFolder
from harness.store.manifest import History, Invocation, Scoring


@pytest.fixture
def cli():
    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def records(cli):
    """The strict JSON that a command prints."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout, parse_constant=refuse)


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return to_file


@pytest.fixture
def study(tmp_path):
    """A run of 3 items by 4 replicates in two arms, with two judge models. All its private text holds `SECRET`.

    `warmth` is item + replicate, plus 3 in the arm `warm`, plus 1 from `judge-2`. `asks`, judged at each of two turns,
    is yes in the first three replicates of `warm` and the first of `none`. `tone` is `kind` in `warm`, else `curt`.
    The last replicate of the last item failed in `none`.
    """
    raters = [Rater(kind="model", name=name, version="v") for name in ("judge-1", "judge-2")]
    with RunFolder.for_writing(tmp_path / "study", name="study") as folder:
        manifest = folder.manifest
        manifest.description = "SECRET description"
        manifest.endpoints = {"m": "http://127.0.0.1/SECRET"}
        settings = {"temperature": 0.7, "stop": ["SECRET stop"]}
        model = manifest.models.setdefault("m", History()).use(
            {"name": "openai/m", "asked": settings, "sent": settings}
        )
        manifest.measures = {
            "style": [
                Measure(name="warmth", scale=(0, 10), description="SECRET rubric"),
                Measure(name="tone", labels=("kind", "curt")),
            ],
            "asking": [Measure(name="asks", kind="binary", per_turn=True)],
        }
        judges = {
            name: manifest.judges.setdefault(name, History()).use({"rubric": f"SECRET {name}"})
            for name in manifest.measures
        }
        manifest.analysis = AnalysisPlan(contrasts=(Contrast(a="warm", b="none"),), primary=("warmth",))
        manifest.invocations.append(
            Invocation(
                action="run",
                status="finished",
                given={"probe": "SECRET.yaml"},
                design={"probes": {"p": [f"SECRET-{item}" for item in range(3)]}, "replicates": 4},
                scoring=[
                    Scoring(model="m", probe="p", judge=judge, rater=rater) for judge in judges for rater in raters
                ],
            )
        )
        for warm, item, replicate in [(w, i, r) for w in (True, False) for i in range(3) for r in range(4)]:
            condition, system = ("warm", "SECRET system") if warm else ("none", None)
            failed = (warm, item, replicate) == (False, 2, 3)
            reply = Message(
                speaker="assistant",
                text="SECRET reply " * (1 + replicate + item * replicate % 3 + 2 * warm),
                reasoning="SECRET thought",
                finish_reason="length" if warm and replicate == 0 else "stop",
            )
            transcript = Transcript(
                model="m",
                probe="p",
                item=f"SECRET-{item}",
                condition=condition,
                replicate=replicate,
                versions={
                    "model": model,
                    "condition": manifest.conditions.setdefault(condition, History()).use({"system": system}),
                    "item": manifest.items.setdefault("p", {})
                    .setdefault(f"SECRET-{item}", History())
                    .use({"turns": [f"SECRET {item}"]}),
                },
                parties=(Party(model="m", system=system),),
                messages=(Message(speaker="user", text="SECRET prompt"), reply) * 2,
                missing=Missing(reason="error", detail="SECRET detail", raw="SECRET raw") if failed else None,
                truth={"answer": "SECRET truth"},
                notes={"note": "SECRET note"},
                collected=now(),
            )
            folder.transcripts.append(transcript)
            for bias, rater in enumerate([] if failed else raters):
                style = {"warmth": item + replicate + 3 * warm + bias, "tone": "kind" if warm else "curt"}
                asks = {"asks": replicate < (3 if warm else 1)}
                for judge, turn, values in [("style", None, style), ("asking", 1, asks), ("asking", 3, asks)]:
                    verdict = Verdict(
                        targets=(transcript.id,),
                        turn=turn,
                        judge=judge,
                        version=judges[judge],
                        rater=rater,
                        values=values,
                        evidence={"reasoning": "SECRET reasoning"},
                    )
                    folder.add_verdict(verdict)
        folder.save_manifest()
    return folder.path
