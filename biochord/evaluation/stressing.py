"""Error rates when a trouble strikes both the enrolment and the probe of everyone tested."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biochord.authenticator import Authenticator, as_authenticator
from biochord.component import clone
from biochord.datasets.cohort import Cohort, Entry
from biochord.errors import InputError
from biochord.evaluation.output import Result, Table, percent, write_report
from biochord.evaluation.protocol import Study, compare_all, enrol
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.matching.rows import evenly
from biochord.matching.tokens import repeatable_tokens
from biochord.modalities.troubles import Trouble
from biochord.pipeline.cohort.extraction import extract_with, load
from biochord.pipeline.cohort.splits import Split, Tested
from biochord.pipeline.gallery import Gallery
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner
from biochord.signals import Sample, Signal

# Of each fold and each person. A trouble that matters shows in few trials.
_MOST_PEOPLE, _MOST_ENROLLED, _MOST_PROBES, _MOST_WINDOWS = 12, 10, 4, 3
_CLEAN = ("", Trouble("none", lambda recording, rng: recording))


@dataclass(repr=False, eq=False)
class Stress(Result):
    """What `stress` found.

    Attributes:
        table: A row for each `sensor` and `trouble`, with "none" first. Beside its `kind`, it has
            fractions: `far` and `frr` with everyone enrolled under that trouble, `far_alone` and
            `frr_alone` with only the person claimed, `far_among_clean` with the others enrolled
            without it, the genuine trials that were `unusable`, and the people who `enrolled`.
            `genuine` and `impostor` count the trials.
        settings: What was evaluated.
        caveats: What must be said beside these figures.
    """

    table: pd.DataFrame
    settings: dict[str, Any]
    caveats: list[str]

    def summary(self) -> pd.DataFrame:
        """The table as text, in percent."""
        titles = {"far": "FAR", "frr": "FRR", "far_alone": "FAR alone", "frr_alone": "FRR alone"}
        titles["far_among_clean"] = "FAR among clean"
        titles |= {"unusable": "Unusable", "enrolled": "Enrolled"}
        rates = {f"{title} %": self.table[name].map(percent) for name, title in titles.items()}
        names = [f"{sensor}: {trouble}".removeprefix(": ") for sensor, trouble in self.table.index]
        return Table({"Kind": self.table["kind"], **rates}).set_axis(names)

    def answer(self) -> str:
        """The worst trouble, in a sentence."""
        worst = self.table[["far", "far_alone", "far_among_clean"]].max(axis=1).to_numpy()
        return (
            f"Without trouble, {percent(worst[0])}% of impostor attempts get in. The worst case is "
            f"{percent(worst.max())}%, under {self.summary().index[worst.argmax()]}."
        )

    def _notes(self) -> list[str]:
        clean = self.table.iloc[0]
        return [
            f"{clean['genuine']:,.0f} genuine and {clean['impostor']:,.0f} impostor trials a row, "
            f"at a FAR of {100 * self.settings['far']:g}% asked. The background is clean.",
            "Alone: with nobody else enrolled, on whom the system could measure the trouble. "
            "Among clean: with the others enrolled without it.",
            "Owners should get in under ordinary trouble. A fault may be unusable, and junk must "
            "not enrol.",
        ]

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `stress.csv`, `report.json` and `report.html`, and give the page's path."""
        from biochord.evaluation import plots

        rows = self.table.reset_index()
        image = plots.as_svg(plots.troubles, self, (9.0, 1.4 + 0.3 * len(rows)))
        page = self._render("stress", stress=self, settings=self.settings, image=image)
        records = rows.to_dict("records")
        content = {"settings": self.settings, "caveats": self.caveats, "stress": records}
        return write_report(folder, content, page, stress=rows)


def stress(
    auth: Authenticator,
    people: Cohort,
    troubles: Sequence[Trouble] | Mapping[str, Sequence[Trouble]] | None = None,
    *,
    background: Cohort | None = None,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Stress:
    """Measure FAR, FRR and the unusable share under each trouble, on the folds of `evaluate`.

    The model is fitted on the clean background. A trouble is then added to one sensor's
    recordings, in the enrolments and the probes of up to 12 people of each fold.

    Args:
        auth: Gives the settings.
        people: The cohort.
        troubles: For every sensor, or by the sensor's name. By default, those that the modalities
            declare. Others show how the system does on what it never learned.
        background: As for `evaluate`, and so are `n_jobs`, `cache` and `progress`.

    Returns:
        The rates under each trouble.

    Examples:
        >>> from biochord.modalities.troubles import Trouble, gain
        >>> people, louder = bc.datasets.simulated(18, ["ecg"]), Trouble("louder", gain(2))
        >>> stress(bc.Authenticator(["ecg"], far=0.01), people, [louder]).table.index.tolist()
        [('', 'none'), ('ecg', 'louder')]
    """
    front_end, unfitted = as_authenticator(auth).plan()
    runner = Runner.of(n_jobs, cache, progress)
    study = Study(front_end, auth, people, background, runner)
    cases = _cases(study, troubles)
    folds = []
    for split in study.splits:
        with repeatable_tokens():
            model, trials = study.fitted(split, front_end.labels)
        tested = split._replace(test=evenly(split.test, _MOST_PEOPLE))
        folds.append((model, clone(unfitted).fit(trials, front_end.labels), tested))
    entries = _few(people.subset(person for *_, split in folds for person in split.test))
    seconds = _MOST_WINDOWS * auth.window if auth.window else None
    cut = dict.fromkeys(study.front_end.continuous_sources, seconds)
    rows, clean = {}, None
    for source, trouble in [_CLEAN, *cases]:
        change = partial(_troubled, source=source, trouble=trouble, cut=cut)
        copies = [replace(e, load=partial(change, e), fingerprint=None) for e in entries]
        extracted = extract_with(study.front_end, Cohort(copies), runner, distinct=False)
        with repeatable_tokens():
            enrolled = [enrol(model, extracted, split) for model, _, split in folds]
        clean = clean or [gallery for _, gallery in enrolled]
        rates = _rates(folds, enrolled, clean)
        rows[source, trouble.name] = {"kind": trouble.kind * bool(source)} | rates
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["sensor", "trouble"])
    return Stress(table, study.settings, study.caveats)


def _cases(
    study: Study, troubles: Sequence[Trouble] | Mapping[str, Sequence[Trouble]] | None
) -> list[tuple[str, Trouble]]:
    declared = {sensor.sources[0]: sensor.troubles() for sensor in study.front_end.sensors[::-1]}
    if troubles is None:
        troubles = dict(reversed(declared.items()))
    elif not isinstance(troubles, Mapping):
        troubles = dict.fromkeys(reversed(declared), troubles)
    if unknown := troubles.keys() - declared.keys():
        raise InputError(f"No sensor {', '.join(unknown)}; the system reads {', '.join(declared)}.")
    return [(source, trouble) for source, own in troubles.items() for trouble in own]


def _few(people: Cohort) -> list[Entry]:
    entries = []
    for person in people.people:
        own = people.subset([person]).entries
        first = [entry for entry in own if entry.session == own[0].session]
        later = [entry for entry in own if entry.session != own[0].session]
        entries += evenly(first, _MOST_ENROLLED) + evenly(later, _MOST_PROBES)
    return entries


def _troubled(
    entry: Entry, source: str, trouble: Trouble, cut: Mapping[str, float | None]
) -> Sample:
    sample = {
        key: one.crop(stop=cut.get(key)) if isinstance(one, Signal) else one
        for key, one in load(entry)[0].items()
    }
    if sample.get(source) is not None:
        chance = np.random.default_rng(zlib.crc32(f"{entry.name} {trouble.name}".encode()))
        sample[source] = trouble.apply(sample[source], chance)
    return sample


def _rates(
    folds: Iterable[tuple[Model, CalibratedRule, Split]],
    enrolments: Iterable[tuple[Tested, Gallery]],
    clean: Iterable[Gallery],
) -> dict[str, float]:
    parts = []
    for (model, rule, _), (tested, gallery), others in zip(folds, enrolments, clean, strict=True):
        trials = [compare_all(model, tested, gallery, peers) for peers in (gallery, None, others)]
        decided = [rule.decide_assessed(one) for one in trials]
        unusable = np.isnan(decided[0].scores + decided[0].threshold)
        enrolled = trials[0].enrolled.sum(axis=1) >= rule.required_
        parts.append([trials[0].genuine, unusable, enrolled, *(one.accepted for one in decided)])
    genuine, unusable, enrolled, accepted, by_itself, among_clean = np.hstack(parts)
    return {
        "far": accepted[~genuine].mean(),
        "frr": 1 - accepted[genuine].mean(),
        "far_alone": by_itself[~genuine].mean(),
        "frr_alone": 1 - by_itself[genuine].mean(),
        "far_among_clean": among_clean[~genuine].mean(),
        "unusable": unusable[genuine].mean(),
        "enrolled": enrolled[genuine].mean(),
        "genuine": int(genuine.sum()),
        "impostor": int((~genuine).sum()),
    }
