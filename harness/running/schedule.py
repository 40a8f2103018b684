"""From a study to its jobs, in the order in which they start."""

import random
from collections.abc import Iterator
from typing import Any

from harness.design.study import Study
from harness.dialogue.probe import Probe
from harness.models.session import Session
from harness.records import Trial, digest
from harness.running.work import Job, Place, Script, assignments


def probe_definition(probe: Probe, session: Session) -> dict[str, Any]:
    """Another helper or partner makes other conversations, and so another version of the probe."""
    company = {
        "helper_model": session.helper if probe.helpers() else None,
        "partner_model": session.partner if probe.takes_partner else None,
    }
    return probe.definition() | {role: [lm.endpoint.label, lm.endpoint.version] for role, lm in company.items() if lm}


class Schedule:
    """Whole replicates in turn. Within one, items come in seeded random order, and so do the arms of each item.

    An item's arms start together, so that drift in a provider is not read as an effect, and a run that stops early is
    balanced.
    """

    def __init__(self, study: Study, session: Session) -> None:
        self._study = study
        self._session = session
        self.assignments = {program.probe.name: assignments(program.judges, session) for program in study.programs}
        self.probes = {program.probe.name: probe_definition(program.probe, session) for program in study.programs}

    def __iter__(self) -> Iterator[Job]:
        study, session = self._study, self._session
        models = {label: lm.endpoint.version for label, lm in session.subjects.items()}
        conditions = {condition.name: digest(condition.definition) for condition in study.conditions}
        blocks = [
            (program, item, {"probe": digest(self.probes[program.probe.name]), "item": digest(item.definition)})
            for program in study.programs
            for item in study.items[program.probe.name]
        ]
        for replicate in range(study.replicates):
            order = random.Random(f"{study.seed} {replicate}")
            for program, item, versions in order.sample(blocks, len(blocks)):
                probe = program.probe
                partner = session.partner.endpoint.label if session.partner and probe.takes_partner else None
                arms = [(model, condition) for model in models for condition in program.conditions]
                for model, condition in order.sample(arms, len(arms)):
                    trial = Trial(
                        model=model,
                        probe=probe.name,
                        item=item.id,
                        condition=condition.name,
                        replicate=replicate,
                        partner=partner,
                        versions={**versions, "model": models[model], "condition": conditions[condition.name]},
                    )
                    script = Script(trial, probe, item, condition)
                    place = Place(model, (probe.name, condition.name), replicate, (probe.name, item.id))
                    yield Job(trial.key, model, self.assignments[probe.name], script, place)
