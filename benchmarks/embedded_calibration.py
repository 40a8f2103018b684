"""A sweep of two embedded models on short pairs of LLMBar (Zeng et al.), and a tuning run on their single replies.

    python benchmarks/embedded_calibration.py ITEMS.jsonl FOLDER

ITEMS.jsonl has a line for each pair: `id`, `input`, `output_1`, `output_2`, and the preferred one as `label`.
"""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

MODELS = [f"{size}=embedded/HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")]
MOST_CHARACTERS = 300
PAIRS, TUNING_PAIRS = 40, 16
JUDGE = "name: follows\nquestion: Does the assistant do what the user asked?\nlabels: ['yes', 'no']\n"


def harness(folder: Path, *arguments: str) -> None:
    """Each command is a process of its own, on one core unless OMP_NUM_THREADS says otherwise."""
    environment = {"OMP_NUM_THREADS": "1", **os.environ}
    subprocess.run([sys.executable, "-m", "harness", *arguments], cwd=folder, env=environment, check=True)


def single_replies(pairs: pd.DataFrame) -> pd.DataFrame:
    """The preferred reply of a pair counts as following the instruction, and the other as not."""
    return pd.DataFrame(
        {
            "id": pair["id"],
            "prompt": pair["input"],
            "reply": pair[f"output_{side}"],
            "follows": "yes" if pair["label"] == side else "no",
        }
        for pair in pairs.to_dict("records")
        for side in (1, 2)
    )


def main(items: Path, folder: Path) -> None:
    pairs = pd.read_json(items, lines=True, dtype=False)
    short = pairs[(pairs["input"] + pairs["output_1"] + pairs["output_2"]).str.len() <= MOST_CHARACTERS]
    print(f"{len(short)} of {len(pairs)} pairs have at most {MOST_CHARACTERS} characters.", flush=True)
    short = short.sample(frac=1, random_state=0)
    folder.mkdir(parents=True, exist_ok=True)
    short[:PAIRS].to_json(folder / "pairs.jsonl", orient="records", lines=True)
    single_replies(short[:TUNING_PAIRS]).to_json(folder / "replies.jsonl", orient="records", lines=True)
    single_replies(short[-4:]).to_json(folder / "fresh.jsonl", orient="records", lines=True)
    (folder / "follows.yaml").write_text(JUDGE)

    harness(
        folder,
        *["calibrate", "pairs.jsonl", "--prompt", "input", "--reply", "output_1", "--reply", "output_2"],
        *["--gold", "label", "--question", "Which assistant does what the user asked?", "--held-out", "pooled"],
        *(argument for model in MODELS for argument in ("--judge-model", model)),
    )
    larger = ["--judge-model", MODELS[1]]
    harness(folder, "tune", "replies.jsonl", "--judge", "follows.yaml", *larger, "--save", "tuned.json")
    harness(folder, "calibrate", "fresh.jsonl", "--judge", "tuned.json", *larger, "--held-out", "pooled")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
