"""An experiment and the user's settings, resolved into exactly what is to be run. No model is touched here."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.design.experiment import Experiment, Size
from harness.design.lookup import find, located
from harness.design.program import ABProgram, distinct_judges
from harness.design.settings import RunSettings
from harness.design.wording import reworded, wording_of
from harness.dialogue.stimuli import Condition, Item
from harness.errors import InputError, choices
from harness.judging.comparing import Comparison
from harness.judging.scorer import Scorer
from harness.models.embedder import with_embedding_model
from harness.models.spec import Model, Sampling
from harness.records import AnalysisPlan, Contrast, digest
from harness.store.validation import checked

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    experiment: Experiment
    settings: RunSettings
    programs: list[ABProgram]
    comparisons: list[Comparison]
    items: dict[str, list[Item]]
    """Those to run, by probe."""
    replicates: int
    seed: int
    models: list[Model]
    judge_models: list[Model]
    helper_model: Model | None
    partner_model: Model | None
    analysis: AnalysisPlan
    wording: str
    out: Path

    @property
    def conditions(self) -> list[Condition]:
        return _conditions(self.programs)

    @property
    def judges(self) -> list[Scorer]:
        return distinct_judges([judge for program in self.programs for judge in program.judges])


def experiment_of(settings: RunSettings) -> Experiment:
    if (settings.experiment is None) == (settings.probe is None):
        raise InputError("Name either an experiment or a probe to run. `harness list` shows what there is.")
    if settings.experiment is not None:
        experiment: Experiment = find("experiment", settings.experiment)
        return experiment
    probe = find("probe", settings.probe)
    return Experiment(probe.name, probes=[probe], description=probe.description)


def programs_of(experiment: Experiment, settings: RunSettings) -> list[ABProgram]:
    conditions = [find("condition", each) for each in settings.conditions or experiment.conditions]
    own, added = (distinct_judges([find("judge", j) for j in js]) for js in (experiment.judges, settings.judges))
    judges = list({judge.name: judge for judge in [*own, *added]}.values())
    programs = [ABProgram(probe, conditions, judges) for probe in experiment.probes]
    names = [program.probe.name for program in programs]
    if not names or len(set(names)) < len(names):
        raise InputError(f"The experiment '{experiment.name}' needs at least one probe, and each only once.")
    return programs


def resolve(settings: RunSettings) -> Study:
    experiment = experiment_of(settings)
    if not experiment.name:
        raise InputError("The experiment needs a name: harness.Experiment('NAME', probes=[...]).")
    programs, comparisons = programs_of(experiment, settings), list(experiment.comparisons)
    seed = experiment.seed if settings.seed is None else settings.seed
    wording = "as its probes, conditions and judges define it; the built-in ones are reconstructions in our own words"
    if settings.wording:
        usual = programs_of(experiment, RunSettings()) if settings.conditions else []
        parts = reworded([*programs, *comparisons], settings.wording, seed, usual)
        programs, comparisons = parts[: len(programs)], parts[len(programs) :]
        wording = f"from the file {settings.wording.name} (hash {digest(wording_of(parts, seed))})"
    if settings.embedding_model:
        programs = with_embedding_model(programs, settings.embedding_model)

    subjects = _models(settings.models or experiment.models or ["embedded"])
    size = _size(experiment, settings, any(model.embedded for model in subjects))
    for program in programs:
        program.probe = program.probe.with_messages(size.messages) if size.messages else program.probe
    partner = settings.partner_model
    if partner and not any(program.probe.takes_partner for program in programs):
        raise InputError(f"No probe of '{experiment.name}' has a second party. Leave out --partner-model.")

    judge_models = _models(settings.judge_models or experiment.judge_models or ["embedded"])
    [helper] = _models([settings.helper_model or experiment.helper_model or judge_models[0]])
    benches = [bench for program in programs for judge in program.judges for bench in judge.benches(judge_models)]
    judged = any(benches) or bool(comparisons)
    if judged and judge_models[0].embedded and not any(model.embedded for model in subjects):
        log.warning("The judge is the small embedded model. Name a capable one with --judge-model.")
    folder = re.sub(r"[^\w.-]+", "_", experiment.name).strip(".") + ("-quick" if settings.quick else "")
    return Study(
        experiment=experiment,
        settings=settings,
        programs=programs,
        comparisons=comparisons,
        items={program.probe.name: _items(program, seed)[: size.items] for program in programs},
        replicates=size.replicates or experiment.replicates,
        seed=seed,
        models=[_sampled(model, experiment, settings, size) for model in subjects],
        judge_models=judge_models if judged else [],
        helper_model=helper if any(program.probe.helpers() for program in programs) else None,
        partner_model=_sampled(partner, experiment, settings, size) if partner else None,
        analysis=_analysis(experiment, settings, programs, subjects),
        wording=wording,
        out=settings.out or Path("results", folder),
    )


def _models(given: Sequence[Model | str]) -> list[Model]:
    return list(checked(RunSettings, {"models": given}).models)


def _items(program: ABProgram, seed: int) -> list[Item]:
    try:
        return program.probe.items_for(seed)
    except Exception as error:
        raise InputError(f"The items of '{program.probe.name}' could not be made. {located(error)}") from error


def _size(experiment: Experiment, settings: RunSettings, embedded: bool) -> Size:
    usual = {"items": experiment.items, "replicates": experiment.replicates}
    limits = experiment.quick if settings.quick else experiment.embedded if embedded else Size()
    size = usual | {name: min(limit, usual.get(name) or limit) for name, limit in limits if limit}
    asked = {name: value for name in Size.model_fields if (value := getattr(settings, name))}
    if embedded and not settings.quick and not asked.keys() >= {"replicates", "max_tokens"}:
        final = Size(**size | asked)
        log.warning(
            f"The embedded model is slow, so its default design is smaller: {final.replicates} replicates of up to "
            f"{final.items or 'all'} items, with replies cut at {final.max_tokens or 'the usual number of'} tokens. "
            "--replicates, --items and --max-tokens change that."
        )
    return Size(**size | asked)


def _sampled(model: Model, experiment: Experiment, settings: RunSettings, size: Size) -> Model:
    """A setting comes from the command, else the model's own entry, else the experiment."""
    model = model.over(Sampling(max_tokens=size.max_tokens if model.embedded else None)).over(experiment.sampling)
    return model.model_copy(update=Sampling(temperature=settings.temperature, max_tokens=settings.max_tokens).given)


def _conditions(programs: Sequence[ABProgram]) -> list[Condition]:
    by_name: dict[str, Condition] = {}
    for condition in (condition for program in programs for condition in program.conditions):
        if by_name.setdefault(condition.name, condition).definition != condition.definition:
            raise InputError(f"Two different conditions are named '{condition.name}'. Rename one.")
    return list(by_name.values())


def _analysis(
    experiment: Experiment, settings: RunSettings, programs: list[ABProgram], models: list[Model]
) -> AnalysisPlan:
    conditions = _conditions(programs)
    for condition in conditions:
        for name in sorted(condition.sampling.given.keys() & settings.as_given().keys()):
            log.warning(f"The condition '{condition.name}' sets its own {name}, which holds in that arm.")
    measures = {
        program.probe.name: {measure.name for judge in program.judges for measure in judge.measures}
        for program in programs
    }
    if unscored := [probe for probe, names in measures.items() if not names]:
        log.warning(f"The probe '{unscored[0]}' has no judges. Score its transcripts later with `harness judge`.")
    known = {name for probe, names in measures.items() for m in names for name in (m, f"{probe}/{m}")}
    primary = experiment.primary or [f"{p.probe.name}/{measure}" for p in programs for measure in p.probe.primary]
    for name in primary:
        if name not in known:
            raise InputError(f"The primary measure '{name}' is no judge's measure. {choices(name, known)}")
    return AnalysisPlan(
        contrasts=tuple(_contrasts(experiment, settings, programs, models)),
        primary=tuple(primary),
        dictated={condition.name: condition.dictates for condition in conditions if condition.dictates},
    )


def _contrasts(
    experiment: Experiment, settings: RunSettings, programs: list[ABProgram], models: list[Model]
) -> list[Contrast]:
    levels: dict[Any, list[list[str]]] = {
        "condition": [[condition.name for condition in program.conditions] for program in programs],
        "model": [[model.label for model in models]],
        "probe": [[program.probe.name for program in programs]],
    }
    contrasts: list[Contrast] = []
    factor = settings.contrast or experiment.contrast
    if not isinstance(factor, str):
        present = [c for c in factor if any({c.a, c.b} <= set(group) for group in levels[c.factor])]
        contrasts = [c for c in present if c.factor != "condition" or not settings.conditions]
        if not settings.conditions:
            return contrasts
        factor = "condition"
    contrasts += [Contrast(factor=factor, a=a, b=group[-1]) for group in levels[factor] for a in group[:-1]]
    if not contrasts and (settings.contrast or settings.probe is not None):
        more = {"condition": "--condition A --condition B", "model": "--model A --model B", "probe": "an experiment"}
        other = ", or compare the models with --contrast model" if len(models) > 1 else ""
        raise InputError(f"There is only one {factor}, so nothing to compare. Name two, with {more[factor]}{other}.")
    return list(dict.fromkeys(contrasts))
