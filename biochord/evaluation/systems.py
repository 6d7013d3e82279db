"""Whole systems side by side on the same people, and sweeps of one setting."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.authenticator import Authenticator, as_authenticator
from biochord.component import clone
from biochord.datasets.cohort import Cohort, Entry, as_cohort
from biochord.errors import InputError
from biochord.evaluation.output import Result, Table, caveat_sentences, main_rates
from biochord.evaluation.protocol import Study, evaluate
from biochord.evaluation.report import Report
from biochord.evaluation.splitting import Protocol
from biochord.pipeline.cohort.extraction import load
from biochord.pipeline.runner import Runner
from biochord.signals import Sample, Signal

CHANNELS = "channels"
# Settings that change neither the features nor the models.
_AFTER_FIT = ("enrol_session", "enrol_samples", "enrol_seconds", "gallery", "min_modalities")


class Systems(Result, Mapping[Any, Report]):
    """Reports by name, with paired tests between them. The plots take it in place of a report.

    Args:
        reports: Of the same people.
        setting: What the names are values of, if this is a sweep.
    """

    def __init__(self, reports: Mapping[Any, Report], setting: str | None = None) -> None:
        if not reports:
            raise InputError("There is nothing to compare.")
        self.reports: dict[Any, Report] = dict(reports)
        self.setting = setting
        self.caveats = list(dict.fromkeys(c for one in reports.values() for c in one.caveats))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each system's "fused" row of `Report.table`, in the order given."""
        rows = [report.table.loc["fused"] for report in self.values()]
        return pd.DataFrame(rows, index=list(self))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """For each pair: the first's EER minus the second's, its interval, `p`, and `p_holm`.

        Both systems are resampled on the same draws of people. `p_holm` allows for all the pairs.
        """
        trials = [
            (d.fused, d.trials.claimed, d.trials.actual) for d in (r.decided for r in self.values())
        ]
        pairs = list(combinations(self, 2))
        rows = [(t.difference, *t.interval, t.p) for t in metrics.paired_eer_tests(trials)]
        index = pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
        table = pd.DataFrame(rows, index, ["difference", "low", "high", "p"], dtype=float)
        rising = table["p"].sort_values(kind="stable")
        return table.assign(p_holm=(rising * np.arange(len(pairs), 0, -1)).cummax().clip(upper=1))

    @cached_property
    def same_trials(self) -> bool:
        """Whether all systems made the same comparisons, as different windows do not."""
        first, *others = (report.decided.trials for report in self.values())
        return all(
            np.array_equal(getattr(first, name), getattr(other, name))
            for other in others
            for name in ("claimed", "actual", "probe")
        )

    def summary(self) -> pd.DataFrame:
        """The main figures as text, in percent."""
        return main_rates(self.table).rename_axis(columns=self.setting)

    def tests_summary(self) -> pd.DataFrame:
        """The paired tests as text. The difference is in percentage points."""
        rows = [
            [
                f"{100 * t.difference:+.2f} ({100 * t.low:.1f} to {100 * t.high:.1f})",
                *(f"{p:.3f}" for p in (t.p, t.p_holm)),
            ]
            for t in self.tests.itertuples()
        ]
        names = [f"{first} vs {second}" for first, second in self.tests.index]
        return Table(rows, names, ["Difference in EER", "p", "p (Holm)"])

    def notes(self) -> list[str]:
        """What to read beside the tables."""
        shared = "the same trials" if self.same_trials else "different trials"
        return [
            f"The systems ran on {shared}. Tests are paired by person, and brackets are 95% "
            "intervals over people.",
            *caveat_sentences(self.caveats),
        ]

    def __getitem__(self, name: Any) -> Report:
        return self.reports[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.reports)

    def __len__(self) -> int:
        return len(self.reports)

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        return {"Paired tests:": self.tests_summary()}


def compare_systems(
    systems: Mapping[str, Authenticator | Report],
    people: Cohort | None = None,
    *,
    protocol: Protocol | None = None,
    background: Cohort | None = None,
    **options: Any,
) -> Systems:
    """Evaluate several systems under one protocol, and test each pair's difference in EER.

    Args:
        systems: By name: an `Authenticator` to evaluate, or a finished `Report` of these people.
        people: The cohort, unless all are reports.
        protocol: As for `evaluate`, and so are `background` and the other options.
    """
    reports = {}
    for name, system in systems.items():
        if isinstance(system, Report):
            reports[name] = system
        else:
            auth, cohort = as_authenticator(system), as_cohort(people)
            protocol = _settled(protocol or Protocol(), cohort, auth.far)
            reports[name] = evaluate(
                auth, cohort, protocol=protocol, background=background, **options
            )
    tested = {name: set(report.decided.trials.actual) for name, report in reports.items()}
    for first, second in combinations(tested, 2):
        if alone := tested[first] ^ tested[second]:
            raise InputError(
                f"A paired test needs the same people, but only one of {first} and {second} "
                f"tested {min(alone)}."
            )
    return Systems(reports)


def sweep(
    auth: Authenticator,
    people: Cohort,
    setting: str,
    values: Iterable[Any] | Mapping[str, Any],
    *,
    protocol: Protocol | None = None,
    background: Cohort | None = None,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Systems:
    """`evaluate` at each value of one setting. Features and models that it leaves alone are reused.

    Args:
        auth: Gives the other settings.
        people: The cohort.
        setting: One of `Authenticator`, such as "window"; one of `Protocol`, such as
            "enrol_seconds"; or "channels", whose values are lists of channels to keep.
        values: In a list, or by a name of your choice.
        protocol: As for `evaluate`, and so are the other options.

    Returns:
        The reports by value, or by its text if it is no number.
    """
    protocol, runner = protocol or Protocol(), Runner.of(n_jobs, cache, progress)
    known = [*as_authenticator(auth).get_params(deep=False), *protocol.get_params(False), CHANNELS]
    if setting.partition("__")[0] not in known:
        raise InputError(f"Cannot sweep {setting!r}; choose from {', '.join(known)}.")
    named = values if isinstance(values, Mapping) else {_name(value): value for value in values}
    if setting not in ("folds", "test"):
        protocol = _settled(protocol, people, auth.far)
    reports, study, kept = {}, None, False
    for name, value in named.items():
        system, plan, cohorts = clone(auth), clone(protocol), [people, background]
        if setting == CHANNELS:
            cohorts = [cohort and _with_channels(cohort, value) for cohort in cohorts]
        else:
            owner = plan if setting in plan.get_params(False) else system
            owner.set_params(**{setting: value})
        front_end, calibration = system.plan()
        # A rule for scores changes the decision alone.
        reusable = setting in _AFTER_FIT or (setting == "fusion" and not front_end.joints)
        if study is None or not (reusable and kept):
            tested, taught = cohorts
            study = Study(front_end, system, as_cohort(tested), taught, runner, plan, keep=reusable)
        reports[name], kept = study.report(system, calibration, plan), reusable
    return Systems(reports, setting)


def _settled(protocol: Protocol, people: Cohort, far: float) -> Protocol:
    """With a splitter's folds drawn once, since it may draw others each time."""
    if not hasattr(protocol.folds, "get_n_splits"):
        return protocol
    return clone(protocol).set_params(folds=[s[:2] for s in protocol.splits(people, far)])


def _name(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return " ".join(map(str, value))
    return value if isinstance(value, int | float | np.number) else str(value)


def _with_channels(cohort: Cohort, channels: Sequence[str]) -> Cohort:
    names = [channels] if isinstance(channels, str) else list(channels)
    entries = (
        replace(
            entry,
            load=partial(_picked, entry, names),
            fingerprint=entry.fingerprint and partial(_fingerprint, entry, names),
        )
        for entry in (*cohort, *cohort.attacks)
    )
    return Cohort(entries, caveats=cohort.caveats)


def _picked(entry: Entry, names: list[str]) -> Sample:
    """Each signal that has any of these channels keeps only those. The others stay whole."""
    sample, *more = load(entry)
    signals = {source: one for source, one in sample.items() if isinstance(one, Signal)}
    present = {name.casefold(): name for one in signals.values() for name in one.channels}
    if more:
        raise InputError(f"{entry.name} holds several epochs; use Cohort.from_samples.")
    if not names or not present.keys() >= (wanted := {name.casefold() for name in names}):
        has = ", ".join(present.values())
        raise InputError(f"Cannot keep the channels {names} of {entry.name}; it has {has}.")
    kept = {s: [c for c in one.channels if c.casefold() in wanted] for s, one in signals.items()}
    return {**sample, **{s: signals[s].pick(own) for s, own in kept.items() if own}}


def _fingerprint(entry: Entry, names: list[str]) -> str:
    return f"{entry.fingerprint and entry.fingerprint()} {names}"
