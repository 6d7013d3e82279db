"""Every fusion strategy on one set of features and trials, ranked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.authenticator import Authenticator, as_authenticator
from biochord.datasets.cohort import Cohort
from biochord.errors import InputError
from biochord.evaluation.folds import ErrorRates, Fold, decide
from biochord.evaluation.output import Result, Table, as_records, main_rates, write_report
from biochord.evaluation.protocol import Study, tested_as_is
from biochord.evaluation.report import SIGNIFICANCE, Report
from biochord.evaluation.splitting import Protocol
from biochord.fusion.calibrated_rule import Strategy, make_strategy, plan_calibration
from biochord.fusion.joint import JointModality
from biochord.fusion.rule import Rule
from biochord.modalities.plugins import by_label
from biochord.pipeline.cohort.extraction import load
from biochord.pipeline.front_end import FrontEnd, holds
from biochord.pipeline.runner import Runner
from biochord.registry import FUSIONS

DEFAULT = "weighted-sum"
Strategies = Sequence[Strategy] | Mapping[str, Strategy] | None


@dataclass(repr=False, eq=False)
class Comparison(Result):
    """Fusion strategies and single modalities on the same trials.

    Attributes:
        reports: Each strategy's own report, by name. The default strategy is always there.
        without: By label, the report of the weighted sum of the other modalities.
        skipped: The strategies that cannot run on this data, each with the reason.
    """

    reports: dict[str, Report]
    without: dict[str, Report]
    skipped: dict[str, str]

    def __post_init__(self) -> None:
        self._any = self.reports[DEFAULT]
        self.caveats = self._any.caveats

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per strategy and per modality alone, by rising EER and then FRR.

        It has the columns of `Report.table`; attacks play no part in the ranking. `frr_gain` is the
        best single modality's FRR minus this row's, and `frr_p` its paired test over people.
        `gain` and `p` are the same for the EER. `sensors` is how many a genuine attempt needs.
        """
        rows = self._any.table.loc[self._any.labels].assign(sensors=1.0).to_dict("index")
        for name, report in self.reports.items():
            eer = self._eer_test(self._any.ranked(self.best_single), report.ranked())
            frr = report.frr_test(self._any.outcomes(self.best_single))
            tests = {"gain": eer.difference, "p": eer.p, "frr_gain": frr.difference, "frr_p": frr.p}
            rows[name] = report.row() | {"sensors": report.sensors_asked} | tests
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.sort_values(["eer", "frr", "far"], kind="stable")

    @property
    def best_single(self) -> str:
        """The modality with the lowest FRR at the FAR asked."""
        return self._any.best_single

    @cached_property
    def recommended(self) -> str:
        """The strategy to use: the default, unless another's EER is lower beyond chance."""
        first = str(next(name for name in self.table.index if name in self.reports))
        test = self._eer_test(self.reports[first].ranked(), self._any.ranked())
        return first if test.p < SIGNIFICANCE else DEFAULT

    @cached_property
    def dropping(self) -> pd.DataFrame:
        """The rates of the weighted sum without each modality, and the `cost` in EER."""
        table = pd.DataFrame.from_dict({k: one.row() for k, one in self.without.items()}, "index")
        return table.assign(cost=table["eer"] - self.table.loc[DEFAULT, "eer"])

    @cached_property
    def correlation(self) -> pd.DataFrame:
        """Spearman correlation of the modalities' scores, among genuine and impostor trials."""
        trials, labels = self._any.decided.trials, self._any.labels
        scores = pd.DataFrame(trials.scores[:, : len(labels)], columns=labels)
        kinds = {"genuine": trials.genuine, "impostor": ~trials.genuine}
        return pd.concat({kind: scores[rows].corr("spearman") for kind, rows in kinds.items()})

    def answer(self) -> str:
        """What to use and what it gives, in a few sentences."""
        advice = f"Of the strategies, use {DEFAULT}: none has a lower EER beyond chance."
        if self.recommended != DEFAULT:
            advice = f"Of the strategies, use {self.recommended}: it beats the default's EER."
        return f"{self.reports[self.recommended].answer()} {advice}"

    def summary(self) -> pd.DataFrame:
        """The ranking as text, in percent."""
        table = self.table
        tests = table[["frr_p", "p"]].map("{:.3f}".format).replace("nan", "")
        rows = main_rates(table.drop(columns=["fta", "fte"]))
        rows[["p (FRR)", "p (EER)"]] = tests
        if table.loc[list(self.reports), "sensors"].nunique() > 1:
            rows["Sensors"] = table["sensors"].map("{:.3g}".format)
        return rows.rename(index={label: f"{label} alone" for label in self._any.labels})

    def dropping_summary(self) -> pd.DataFrame:
        """What dropping each modality costs, as text."""
        cost = self.dropping["cost"].map(lambda cost: f"{100 * cost:+.2f}")
        rows = main_rates(self.dropping.drop(columns=["fta", "fte"])).assign(cost=cost)
        return rows.rename(index="without {}".format)

    def correlation_summary(self) -> pd.DataFrame:
        """The correlations as text."""
        rows = Table(self.correlation.map("{:.2f}".format))
        return rows.set_axis([f"{label}, {kind}" for kind, label in rows.index])

    def _notes(self) -> list[str]:
        return [
            *self._any.notes()[:2],
            *self._any.attack_notes()[:1],
            f"p: paired tests over people against {self.best_single} alone, one row at a time.",
            "A vote has few distinct scores, so judge it by its FAR and FRR rather than its EER.",
            *(f"Skipped {name}: {reason}" for name, reason in self.skipped.items()),
        ]

    def to_dict(self) -> dict[str, Any]:
        """The content of `report.json`: the recommended strategy's report, and the comparison."""
        return self.reports[self.recommended].to_dict() | {
            "recommended": self.recommended,
            "ranking": as_records(self.table),
            "without": as_records(self.dropping),
            "correlation": {
                k: as_records(self.correlation.loc[k]) for k in ("genuine", "impostor")
            },
            "skipped": self.skipped,
        }

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write what `Report.save` does for the recommended strategy, with the comparison added.

        `ranking.csv` holds the table.
        """
        report = self.reports[self.recommended]
        ranking = self.table.reset_index(names="strategy").assign(caveats=" ".join(report.caveats))
        tables = {"scores": report.scores, "ranking": ranking}
        return write_report(folder, self.to_dict(), report.page(self), **tables)

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        # Without one of two modalities the other is alone, which the ranking shows already.
        title = "Without each modality (cost in points of EER):"
        return {title: self.dropping_summary()} if len(self.without) > 2 else {}

    def _eer_test(self, first: Array, second: Array) -> metrics.PairedTest:
        ids = ErrorRates(self._any.decided.trials)
        return metrics.paired_eer_test(first, second, ids.claimed, ids.actual)


def compare(
    auth: Authenticator,
    people: Cohort,
    strategies: Strategies = None,
    *,
    protocol: Protocol | None = None,
    background: Cohort | None = None,
    costs: metrics.AttackCosts | None = None,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Run fusion strategies on the trials of `evaluate`, with features computed once.

    Args:
        auth: Gives the modalities, FAR, window and `min_modalities`. Its own fusion takes part.
            A starter keeps its matchers, and the rules learn from the scores that it holds.
        people: The cohort.
        strategies: Names or objects, in a list or by a name of your choice; all by default.
            The default strategy always takes part, as the one to beat.
        protocol: As for `evaluate`, and so are the other options.
    """
    modalities = by_label(as_authenticator(auth).modalities)
    labels = list(modalities)
    made = name_strategies(strategies, labels) | name_strategies([auth.fusion], labels)
    protocol, as_is = protocol or Protocol(), tested_as_is(auth, background)
    protocol.splits(people, None if as_is else auth.far, background)  # Fails before any reading.
    skipped, joints, example = {}, {}, load(people.entries[0])[0]
    for name, strategy in made.items():
        if isinstance(strategy, JointModality):
            try:
                if as_is:
                    raise InputError("It needs a model that is fitted on these sensors together.")
                if holds(example, joint := strategy.with_members(modalities)):
                    joint.take(example)
                joints[name] = strategy
            except InputError as error:
                skipped[name] = str(error)

    front_end = FrontEnd(modalities, joints, auth.window, auth.troubles, auth.forgeries)
    study = Study(front_end, auth, people, background, Runner.of(n_jobs, cache, progress), protocol)
    folds = study.folds(labels)
    if as_is:
        known = study.fitted(study.splits[0], labels)[1]
        folds = [fold._replace(background=known) for fold in folds]
    runs = {}
    for name, strategy in made.items():
        try:
            if name in joints:
                runs[name] = strategy, [*map(Fold.beside, folds, study.folds([name]))]
            elif name not in skipped:
                runs[name] = strategy, folds
        except InputError as error:
            skipped[name] = str(error)
    return compare_folds(runs, labels, study.settings, skipped, costs=costs, **study.described())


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
    skipped: dict[str, str],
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
        return Report(decided, list(kept), settings=own, **described)

    plan_calibration(strategies[DEFAULT][0], len(labels), settings["far"], least)
    reports = {name: report(name, folds, labels) for name, (_, folds) in strategies.items()}
    without = {}
    for dropped in labels:
        columns = [i for i, label in enumerate(labels) if label != dropped]
        folds = [fold.columns(columns) for fold in strategies[DEFAULT][1]]
        without[dropped] = report(DEFAULT, folds, [labels[i] for i in columns])
    return Comparison(reports, without, skipped)
