"""Every fusion strategy on one set of features and trials, ranked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from biochord import metrics
from biochord.authenticator import Authenticator, as_authenticator
from biochord.datasets.cohort import Cohort
from biochord.errors import InputError
from biochord.evaluation.folds import ErrorRates, Fold, decide
from biochord.evaluation.output import (
    Result,
    Table,
    as_json,
    as_records,
    caveat_sentences,
    main_rates,
    percent,
    write_together,
)
from biochord.evaluation.protocol import Study
from biochord.evaluation.report import Report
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
_SIGNIFICANCE = 0.05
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
        self._rates, self.caveats = ErrorRates(self._any.decided.trials), self._any.caveats

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per strategy and per modality alone, by rising EER and then FRR.

        `far`, `frr` and `eer` come with their intervals. `gain` is the best single modality's
        EER minus this row's, and `p` is the paired test of that gain over people. `sensors` is
        how many a genuine attempt is asked for. Any attacks add their columns of `Report.table`,
        but play no part in the ranking.
        """
        shared, rates = self._any.decided, self._rates
        systems = {
            label: (shared.trials.scores[:, i], shared.alone_accepted[:, i], 1.0)
            for i, label in enumerate(self._any.labels)
        } | {
            name: (report.decided.fused, report.decided.accepted, report.sensors_asked)
            for name, report in self.reports.items()
        }
        rows = {
            name: rates.at_threshold(accepted) | rates.equal_error(scores) | {"sensors": sensors}
            for name, (scores, accepted, sensors) in systems.items()
        }
        if shared.attacks is not None:
            attacked = {label: self._any.attack_errors(label) for label in self._any.labels}
            attacked |= {name: report.attack_errors() for name, report in self.reports.items()}
            rows = {name: row | attacked[name].overall() for name, row in rows.items()}
        single = min(self._any.labels, key=lambda label: rows[label]["eer"])
        for name in self.reports:
            test = metrics.paired_eer_test(
                systems[single][0], systems[name][0], rates.claimed, rates.actual
            )
            rows[name] |= {"gain": test.difference, "p": test.p}
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.sort_values(["eer", "frr", "far"], kind="stable")

    @property
    def best_single(self) -> str:
        """The modality with the lowest EER on its own."""
        return str(next(name for name in self.table.index if name in self._any.labels))

    @cached_property
    def recommended(self) -> str:
        """The strategy to use: the default, unless the first in rank beats it beyond chance."""
        first = next(name for name in self.table.index if name in self.reports)
        rival, default = (self.reports[name].decided.fused for name in (first, DEFAULT))
        test = metrics.paired_eer_test(rival, default, self._rates.claimed, self._rates.actual)
        return str(first) if test.p < _SIGNIFICANCE else DEFAULT

    @cached_property
    def dropping(self) -> pd.DataFrame:
        """The rates of the weighted sum without each modality, and the `cost` in EER."""
        rows = {
            label: self._rates.at_threshold(report.decided.accepted)
            | self._rates.equal_error(report.decided.fused)
            for label, report in self.without.items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index")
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
        chosen, single = self.table.loc[self.recommended], self.table.loc[self.best_single]
        if chosen["gain"] < 0:
            verdict = f"Its EER is the lower one, so consider {self.best_single} alone."
        elif chosen["gain"] == 0:
            verdict = "These trials show no difference in EER."
        elif chosen["p"] < _SIGNIFICANCE:
            verdict = f"The gain in EER is beyond chance (p = {chosen['p']:.3f})."
        else:
            verdict = f"With this many people, the gain may be chance (p = {chosen['p']:.2f})."
        first = next(name for name in self.table.index if name in self.reports)
        tie = (
            "" if first == self.recommended else f" {first} ranks first, but not clearly above it."
        )
        return (
            f"Fuse by {self.recommended}, for FAR {percent(chosen['far'])}% and FRR "
            f"{percent(chosen['frr'])}%.{tie} The best single modality, {self.best_single}, has "
            f"FAR {percent(single['far'])}% and FRR {percent(single['frr'])}%. {verdict}"
        )

    def summary(self) -> pd.DataFrame:
        """The ranking as text, in percent."""
        table = self.table
        rows = main_rates(table).assign(
            p=table["p"].map("{:.3f}".format).replace("nan", ""),
            sensors=table["sensors"].map("{:.3g}".format),
        )
        return rows.rename(index={label: f"{label} alone" for label in self._any.labels})

    def dropping_summary(self) -> pd.DataFrame:
        """What dropping each modality costs, as text."""
        cost = self.dropping["cost"].map(lambda cost: f"{100 * cost:+.2f}")
        return main_rates(self.dropping).assign(cost=cost).rename(index="without {}".format)

    def correlation_summary(self) -> pd.DataFrame:
        """The correlations as text."""
        rows = Table(self.correlation.map("{:.2f}".format))
        return rows.set_axis([f"{label}, {kind}" for kind, label in rows.index])

    def notes(self) -> list[str]:
        """What to read beside the ranking."""
        return [
            self._any.notes()[0],
            *self._any.attack_notes()[:1],
            f"p: paired test of the EER against {self.best_single} alone, one row at a time.",
            "A vote has few distinct scores, so judge it by its FAR and FRR rather than its EER.",
            *(f"Skipped {name}: {reason}" for name, reason in self.skipped.items()),
            *caveat_sentences(self._any.caveats),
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
        files = {
            "scores.csv": report.scores,
            "ranking.csv": self.table.reset_index(names="strategy").assign(
                caveats=" ".join(report.caveats)
            ),
            "report.json": as_json(self.to_dict()),
            "report.html": report.page(self),
        }
        return write_together(folder, files) / "report.html"

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        return {
            "Without each modality (cost in points of EER):": self.dropping_summary(),
            "Rank correlation of the scores:": self.correlation_summary(),
        }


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
        return Report(decided, list(kept), settings=own, **described)

    plan_calibration(strategies[DEFAULT][0], len(labels), settings["far"], least)
    reports = {name: report(name, folds, labels) for name, (_, folds) in strategies.items()}
    without = {}
    for dropped in labels:
        columns = [i for i, label in enumerate(labels) if label != dropped]
        folds = [fold.columns(columns) for fold in strategies[DEFAULT][1]]
        without[dropped] = report(DEFAULT, folds, [labels[i] for i in columns])
    return Comparison(reports, without, dict(skipped))
