"""Attack trials: forgeries tried against their victims, and what got through."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.datasets.cohort import Cohort
from biochord.datasets.entries import ATTACK, FORGER, one_spelling
from biochord.evaluation.folds import Decided
from biochord.evaluation.output import Table, percent, with_interval
from biochord.fusion.trials import Trials
from biochord.pipeline.cohort.extraction import Extracted, extract_with
from biochord.pipeline.cohort.splits import Probe
from biochord.pipeline.front_end import FrontEnd
from biochord.pipeline.gallery import Gallery
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner


def attack_probes(front_end: FrontEnd, people: Cohort, runner: Runner) -> list[Probe]:
    """The probes of a cohort's forgeries. Each one's `sample.person` is its victim."""
    if not people.attacks:
        return []
    # A forgery may be made from a real recording, so the two may hold the same material.
    unmarked = Cohort(replace(entry, extra={}) for entry in people.attacks)
    extracted = extract_with(front_end, unmarked, runner, distinct=False)
    kinds, probes = one_spelling([entry.attack for entry in people.attacks]), []
    for entry, kind, bare in zip(people.attacks, kinds, extracted, strict=True):
        sample: Extracted = replace(bare, extra={**entry.extra, ATTACK: kind})
        parts = front_end.probes(sample.windows)
        for number, part in enumerate(parts, 1):
            name = f"{sample.name} #{number}" if len(parts) > 1 else sample.name
            probes.append(Probe(FORGER + kind, name, part, sample))
    return probes


def try_attacks(model: Model, gallery: Gallery, probes: Sequence[Probe]) -> list[Trials]:
    """For each victim in the gallery, the trials of the forgeries of that person."""
    tried = []
    for victim, reference in gallery.items():
        if own := [probe for probe in probes if probe.sample.person == victim]:
            compared = model.compare([(victim, reference)], [p.windows for p in own], gallery)
            ids = np.array([(victim, probe.person, probe.name) for probe in own], dtype=object)
            scores, taken = compared.scores[:, 0], (compared.penalty[:, 0], compared.cause[:, 0])
            enrolled = compared.enrolled.repeat(len(own), axis=0)
            claimed, actual, names = ids.T
            tried.append(Trials(claimed, actual, names, scores, compared.quality, enrolled, *taken))
    return tried


def kinds_of(attacks: Trials) -> Array:
    """The kind of each attack trial."""
    return np.array([forger.removeprefix(FORGER) for forger in attacks.actual], dtype=object)


class _Outcomes(NamedTuple):
    """One system's answers. `passed` is the detector's: 1, 0, or NaN for an unusable probe."""

    scores: Array
    accepted: Array
    passed: Array


class AttackErrors:
    """Measures one modality, or the fusion, against the attacks of an evaluation.

    Args:
        decided: The trials of real people, with the attacks beside them.
        column: The modality; None for the fusion.
        checked: Whether a forgery check could have fired here.
        scored: Whether the detector's verdict is in the scores. Otherwise a flagged trial is
            rejected at every threshold.
    """

    def __init__(
        self, decided: Decided, column: int | None, *, checked: bool = True, scored: bool = False
    ) -> None:
        self._decided, self._column = decided, column
        self._checked, self._scored = checked, scored
        self._genuine, self._real = decided.trials.genuine, self._outcomes(decided)

    def overall(self) -> dict[str, float]:
        """The figures for a row of `Report.table`. Without attacks there is at most a BPCER."""
        real, attacks, row = self._real, self._decided.attacks, {}
        if self._checked and (attacks is not None or self._decided.trials.forged.any()):
            judged = real.passed[self._genuine & ~np.isnan(real.passed)]
            row["bpcer"] = metrics.bpcer(judged, 1) if len(judged) else np.nan
        if attacks is None:
            return row
        forged, kinds = self._outcomes(attacks), kinds_of(attacks.trials)
        scores = real.scores[self._genuine], real.scores[~self._genuine], forged.scores
        answers = real.accepted[self._genuine], real.accepted[~self._genuine], forged.accepted
        return (
            self._rates(forged, attacks.trials.claimed, kinds)
            | {
                "iapar_worst": metrics.iapar(forged.accepted, 1, kinds).worst,
                "sasv_eer": metrics.sasv_eer(*scores),
                "min_a_dcf": metrics.a_dcf(*scores),
                "a_dcf": metrics.a_dcf(*answers, 1),
            }
            | row
        )

    def by_kind(self) -> dict[str, dict[str, float]]:
        """The figures of each kind of attack."""
        if (attacks := self._decided.attacks) is None:
            return {}
        forged, kinds, found = self._outcomes(attacks), kinds_of(attacks.trials), {}
        for kind, rows in pd.Series(kinds).groupby(kinds).indices.items():
            own = _Outcomes(*(answers[rows] for answers in forged))
            found[kind] = self._rates(own, attacks.trials.claimed[rows], kinds[rows])
        return found

    def _rates(self, forged: _Outcomes, victims: Array, kinds: Array) -> dict[str, float]:
        low, high = metrics.rate_interval(forged.accepted, victims, victims)
        judged = ~np.isnan(forged.passed)
        row = {
            "attacks": len(victims),
            "attacks_unusable": int((~judged).sum()),
            "iapar": metrics.iapar(forged.accepted, 1).pooled,
            "iapar_low": low,
            "iapar_high": high,
            "spoof_eer": metrics.spoof_eer(self._real.scores[self._genuine], forged.scores),
        }
        if self._checked:
            passed = forged.passed[judged]
            row["apcer"] = metrics.apcer(passed, 1, kinds[judged]).worst if len(passed) else np.nan
        return row

    def _outcomes(self, decided: Decided) -> _Outcomes:
        trials, column = decided.trials, self._column
        if column is None:
            scores, accepted, unusable = decided.fused, decided.accepted, decided.unusable
            flagged = trials.forged.any(axis=1)
        else:
            scores, accepted = trials.scores[:, column], decided.alone_accepted[:, column]
            unusable = ~np.isfinite(scores) | trials.unusable[:, column]
            flagged = trials.forged[:, column]
        passed = np.where(unusable & ~flagged, np.nan, ~flagged)
        scores = scores if self._scored else np.where(flagged, np.nan, scores)
        return _Outcomes(scores, accepted, passed)


def kinds_summary(rows: pd.DataFrame) -> pd.DataFrame:
    """One system's rows of `Report.attack_table` as text, in percent."""
    cells = {
        "Attacks": rows["attacks"].map("{:,}".format),
        "Unusable": rows["attacks_unusable"].map("{:,}".format),
        "IAPAR %": rows.apply(with_interval, axis=1, name="iapar"),
        "SPF-EER %": rows["spoof_eer"].map(percent),
    }
    if "apcer" in rows and rows["apcer"].notna().any():
        cells["APCER %"] = rows["apcer"].map(percent)
    return Table(cells).rename_axis(None)
