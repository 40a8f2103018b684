"""Running a study against a scripted server, and reading what it gives."""

import contextlib

import pandas as pd

import harness
from support.server import Server


def scripted_run(script, experiment, out, models, judge_models=("judge",), **settings):
    """A finished run, for a module's fixture, and the server that holds its requests. Models are given by name."""
    with contextlib.closing(Server(script)) as server:
        if "partner_model" in settings:
            settings["partner_model"] = server.model(settings["partner_model"])
        models, judge_models = (list(map(server.model, names)) for names in (models, judge_models))
        return harness.run(experiment, models=models, judge_models=judge_models, out=out / "run", **settings), server


def sections_of(run):
    """By file, or else by title. A run outlives an error in its sections, and a test must not."""
    sections = {section.file or section.title: section for section in run.sections()}
    assert "Sections that are missing" not in sections, sections["Sections that are missing"].text
    return sections


def table(run, name):
    """One of the study's tables, as it was written."""
    assert name in sections_of(run)
    return pd.read_csv(run.path / f"{name}.csv")
