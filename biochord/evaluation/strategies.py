"""Running many fusion strategies on one set of features and scores."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from biochord.authenticator import Authenticator, as_authenticator
from biochord.datasets.cohort import Cohort
from biochord.errors import InputError
from biochord.evaluation.comparison import DEFAULT, Comparison
from biochord.evaluation.folds import Fold, decide
from biochord.evaluation.protocol import Study
from biochord.evaluation.report import Report
from biochord.evaluation.splitting import Protocol
from biochord.fusion.joint import JointModality
from biochord.fusion.rule import Rule
from biochord.fusion.strategies import Strategy, make_strategy, plan_calibration
from biochord.modalities.plugins import by_label
from biochord.pipeline.cohort.extraction import load
from biochord.pipeline.front_end import FrontEnd, holds
from biochord.pipeline.runner import Runner
from biochord.registry import FUSIONS

Strategies = Sequence[Strategy] | Mapping[str, Strategy] | None


def compare(
    auth: Authenticator,
    people: Cohort,
    strategies: Strategies = None,
    *,
    protocol: Protocol | None = None,
    background: Cohort | None = None,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Run fusion strategies on the trials of `evaluate`, with features computed once.

    Args:
        auth: Gives the modalities, FAR, window and `min_modalities`. Its own fusion takes part.
        people: The cohort.
        strategies: Names or objects, in a list or by a name of your choice; all by default.
            The default strategy always takes part, as the one to beat.
        protocol: As for `evaluate`, and so is `background`.
        n_jobs: Workers, as in joblib. The result does not depend on it.
        cache: A folder in which to keep features between runs.
        progress: Whether to show a bar; by default only in a terminal.
    """
    modalities = by_label(as_authenticator(auth).modalities)
    labels = list(modalities)
    made = name_strategies(strategies, labels) | name_strategies([auth.fusion], labels)
    runner = Runner.of(n_jobs, cache, progress)

    skipped, joints = {}, {}
    (protocol or Protocol()).splits(people, auth.far, background)
    example = load(people.entries[0])[0]
    for name, strategy in made.items():
        if isinstance(strategy, JointModality):
            joint = strategy.with_members(modalities)
            try:
                joints[name] = strategy
                if holds(example, joint):
                    joint.take(example)
            except InputError as error:
                skipped[name] = str(error)
                del joints[name]

    front_end = FrontEnd(modalities, joints, auth.window, auth.troubles, auth.forgeries)
    study = Study(front_end, auth, people, background, runner, protocol)
    folds = study.folds(labels)
    joined = {}
    for name in joints:
        try:
            extra = study.folds([name])
        except InputError as error:
            skipped[name] = str(error)
        else:
            joined[name] = [fold.beside(more) for fold, more in zip(folds, extra, strict=True)]
    return compare_folds(
        {name: (s, joined.get(name, folds)) for name, s in made.items() if name not in skipped},
        labels,
        study.settings,
        skipped=skipped,
        **study.described(),
    )


def name_strategies(
    strategies: Strategies, labels: Sequence[str]
) -> dict[str, Rule | JointModality]:
    """The strategies to compare, unfitted and by name, with the default among them."""
    if len(labels) < 2:
        raise InputError(f"Comparing fusion needs two or more modalities; got only {labels[0]}.")
    given = FUSIONS.names() if strategies is None else strategies
    given = [given] if isinstance(given, str) else given
    named = dict(given) if isinstance(given, Mapping) else {str(one): one for one in given}
    if clash := set(named).intersection(labels):
        raise InputError(f"{', '.join(clash)} names both a strategy and a modality; rename one.")
    return {name: make_strategy(one) for name, one in ({DEFAULT: DEFAULT} | named).items()}


def compare_folds(
    strategies: Mapping[str, tuple[Rule | JointModality, Sequence[Fold]]],
    labels: Sequence[str],
    settings: dict[str, Any],
    *,
    skipped: Mapping[str, str],
    **described: Any,
) -> Comparison:
    """Decide each strategy's folds, and the default's without each modality in turn."""
    least = settings["min_modalities"]

    def report(name: str, folds: Sequence[Fold], kept: Sequence[str]) -> Report:
        strategy = strategies[name][0]
        joint = isinstance(strategy, JointModality)
        enough = None if joint or least is None else min(least, len(kept))
        calibration = plan_calibration(strategy, len(kept), settings["far"], enough)
        decided = decide(calibration, folds, [*kept, name] if joint else kept)
        own = settings | {"fusion": name, "min_modalities": enough}
        return Report(decided, kept, settings=own, **described)

    plan_calibration(strategies[DEFAULT][0], len(labels), settings["far"], least)
    reports = {name: report(name, folds, labels) for name, (_, folds) in strategies.items()}
    without = {}
    for dropped in labels:
        columns = [i for i, label in enumerate(labels) if label != dropped]
        folds = [fold.columns(columns) for fold in strategies[DEFAULT][1]]
        without[dropped] = report(DEFAULT, folds, [labels[i] for i in columns])
    return Comparison(reports, without, skipped)
