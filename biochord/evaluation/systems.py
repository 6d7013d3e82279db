"""Whole systems side by side on the same people, and sweeps of one setting."""

from collections.abc import Iterable, Mapping, Sequence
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
from biochord.evaluation.output import Result, Table, difference, main_rates
from biochord.evaluation.protocol import Study, evaluate, tested_as_is
from biochord.evaluation.report import Report
from biochord.evaluation.splitting import Protocol
from biochord.pipeline.cohort.extraction import load
from biochord.pipeline.runner import Runner
from biochord.signals import Sample, Signal

CHANNELS = "channels"
# Settings that change neither the features nor the models.
_AFTER_FIT = ("enrol_session", "enrol_samples", "enrol_seconds", "gallery", "min_modalities")


class Systems(Result, dict[Any, Report]):
    """Reports by name, with paired tests between them. The plots take it in place of a report.

    Args:
        reports: Of the same people.
        setting: What the names are values of, if this is a sweep.
    """

    def __init__(self, reports: Mapping[Any, Report], setting: str | None = None) -> None:
        if not reports:
            raise InputError("There is nothing to compare.")
        super().__init__(reports)
        self.setting = setting
        self.caveats = list(dict.fromkeys(c for one in reports.values() for c in one.caveats))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each system's "fused" row of `Report.table`, in the order given."""
        rows = [report.table.loc["fused"] for report in self.values()]
        return pd.DataFrame(rows, index=list(self))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """For each pair: the first's EER minus the second's, `low`, `high`, `p`, and `p_holm`.

        The same columns with `frr_` in front are for the FRR at the FAR asked. Both tests are
        paired by person. `p_holm` allows for all the pairs.
        """
        index = pd.MultiIndex.from_tuples([*combinations(self, 2)], names=["first", "second"])
        every = [(report.decided.net, report.decided.trials) for report in self.values()]
        eers = metrics.paired_eer_tests([(net, t.claimed, t.actual) for net, t in every])
        rejected = [(~(net >= 0)[t.genuine], t.actual[t.genuine]) for net, t in every]
        tables = []
        for prefix, tests in (("", eers), ("frr_", metrics.paired_frr_tests(rejected))):
            rows = [(test.difference, *test.interval, test.p) for test in tests]
            table = pd.DataFrame(rows, index, ["difference", "low", "high", "p"], dtype=float)
            rising = table["p"].sort_values(kind="stable")
            table["p_holm"] = (rising * np.arange(len(rows), 0, -1)).cummax().clip(upper=1)
            tables.append(table.add_prefix(prefix))
        return pd.concat(tables, axis=1)

    @cached_property
    def same_trials(self) -> bool:
        """Whether all systems made the same comparisons, as different windows do not."""
        trials = (report.decided.trials for report in self.values())
        first, *others = (np.array([t.claimed, t.actual, t.probe]) for t in trials)
        return all(np.array_equal(first, other) for other in others)

    def summary(self) -> pd.DataFrame:
        """The main figures as text, in percent."""
        return main_rates(self.table).rename_axis(columns=self.setting)

    def tests_summary(self) -> pd.DataFrame:
        """The paired tests as text. The difference is in percentage points."""
        cells = {}
        for rate, at in (("EER", ""), ("FRR", "frr_")):
            tests = self.tests[[at + name for name in ("difference", "low", "high")]].to_numpy()
            cells[f"Difference in {rate}"] = [difference(*test) for test in tests]
            for title, name in ((f"p ({rate})", "p"), (f"Holm ({rate})", "p_holm")):
                cells[title] = [f"{p:.3f}" for p in self.tests[at + name]]
        return Table(cells, [f"{first} vs {second}" for first, second in self.tests.index])

    def _notes(self) -> list[str]:
        shared = "the same trials" if self.same_trials else "different trials"
        return [
            f"The systems ran on {shared}. Tests are paired by person, and brackets are 95% "
            "intervals over people.",
        ]

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        # The FAR only moves the threshold along one curve, so there is nothing to test.
        return {} if self.setting == "far" else {"Paired tests:": self.tests_summary()}


def compare_systems(
    systems: Mapping[str, Authenticator | Report],
    people: Cohort | None = None,
    *,
    protocol: Protocol | None = None,
    **options: Any,
) -> Systems:
    """Evaluate several systems under one protocol, and test each pair's EERs and FRRs.

    Args:
        systems: By name: an `Authenticator` to evaluate, or a finished `Report` of these people.
        people: The cohort, unless all are reports.
        protocol: As for `evaluate`, and so are the other options.
    """
    reports = {}
    for name, system in systems.items():
        if not isinstance(system, Report):
            cohort = as_cohort(people)
            protocol = _settled(protocol or Protocol(), cohort, as_authenticator(system).far)
            system = evaluate(system, cohort, protocol=protocol, **options)
        reports[name] = system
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
        auth: Gives the other settings. A starter is tested as it is, so only its FAR can change.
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
    reports, study, as_is = {}, None, tested_as_is(auth, background)
    for name, value in named.items():
        system, plan = auth if as_is else clone(auth), clone(protocol)
        tested, taught = people, background
        if setting == CHANNELS:
            tested, taught = _with_channels(people, value), taught and _with_channels(taught, value)
        elif setting in plan.get_params(False):
            plan.set_params(**{setting: value})
        elif not as_is:
            system.set_params(**{setting: value})
        elif setting == "far":
            system = auth.with_far(float(value))
        else:
            raise InputError(f"Another {setting} needs a new fit. Sweep an unfitted Authenticator.")
        front_end = system.plan()[0]
        # A rule for scores changes the decision alone.
        ruled = setting == "fusion" and study and not (front_end.joints or study.front_end.joints)
        if study is None or not (ruled or setting in _AFTER_FIT):
            study = Study(front_end, system, tested, taught, runner, plan)
        study.auth, study.protocol = system, plan
        reports[name] = study.report()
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
