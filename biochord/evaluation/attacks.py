"""Attack trials: forgeries tried against their victims, and what got through."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.datasets.cohort import Cohort
from biochord.datasets.entries import ATTACK, FORGER, one_spelling
from biochord.evaluation.folds import Decided
from biochord.fusion.trials import Trials
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.cohort.splits import Probe, Tested, probes_of
from biochord.pipeline.front_end import FrontEnd
from biochord.pipeline.gallery import Gallery
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner

Row = dict[str, float]


def attack_probes(front_end: FrontEnd, people: Cohort, runner: Runner) -> list[Probe]:
    """The probes of a cohort's forgeries. Each one's `sample.person` is its victim."""
    if not people.attacks:
        return []
    # A forgery may be made from a real recording, so the two may hold the same material.
    unmarked = Cohort(replace(entry, extra={}) for entry in people.attacks)
    extracted = extract_with(front_end, unmarked, runner, distinct=False)
    kinds, probes = one_spelling([entry.attack for entry in people.attacks]), []
    for entry, kind, bare in zip(people.attacks, kinds, extracted, strict=True):
        sample = replace(bare, extra={**entry.extra, ATTACK: kind})
        probes += [probe._replace(person=FORGER + kind) for probe in probes_of(front_end, [sample])]
    return probes


def try_attacks(model: Model, gallery: Gallery, probes: Sequence[Probe]) -> list[Trials]:
    """For each victim in the gallery, the trials of the forgeries of that person."""
    tried = []
    for victim, reference in gallery.items():
        if own := [probe for probe in probes if probe.sample.person == victim]:
            compared = model.compare([(victim, reference)], [p.windows for p in own], gallery)
            tried.append(Tested({victim: {}}, own).trials(compared))
    return tried


def kinds_of(attacks: Trials) -> Array:
    """The kind of each attack trial."""
    return np.array([forger.removeprefix(FORGER) for forger in attacks.actual], dtype=object)


def attack_rates(
    decided: Decided, column: int | None, checked: bool, costs: metrics.AttackCosts | None
) -> tuple[Row, Iterable[tuple[str, Row]]]:
    """One modality's figures against all attacks together, and against each kind.

    Args:
        decided: The trials of real people, with any attacks beside them.
        column: The modality; None for the fusion.
        checked: Whether a forgery check could have fired here.
        costs: The weights of the a-DCF.
    """
    real, genuine, overall = _answers(decided, column, checked), decided.trials.genuine, {}
    owners, strangers = real[genuine], real[~genuine]
    if checked and (decided.attacks or decided.trials.forged.any()):
        overall["bpcer"] = 1 - owners["passed"].mean()
    if decided.attacks is None:
        return overall, ()
    tried = decided.attacks.trials
    forged = _answers(decided.attacks, column, checked)
    forged["victim"], forged["kind"] = tried.claimed, kinds_of(tried)

    def rates(rows: pd.DataFrame) -> Row:
        low, high = metrics.rate_interval(rows["accepted"], rows["victim"], rows["victim"])
        return {
            "attacks": len(rows),
            "attacks_unusable": int(rows["passed"].isna().sum()),
            "iapar": rows["accepted"].mean(),
            "iapar_low": low,
            "iapar_high": high,
            "spoof_eer": metrics.spoof_eer(owners["score"], rows["score"]),
        } | ({"apcer": rows.groupby("kind")["passed"].mean().max()} if checked else {})

    scores = owners["score"], strangers["score"], forged["score"]
    answers = owners["accepted"], strangers["accepted"], forged["accepted"]
    overall |= {
        "iapar_worst": forged.groupby("kind")["accepted"].mean().max(),
        "sasv_eer": metrics.sasv_eer(*scores),
        "min_a_dcf": metrics.a_dcf(*scores, costs=costs),
        "a_dcf": metrics.a_dcf(*answers, 1, costs=costs),
    }
    return rates(forged) | overall, ((kind, rates(rows)) for kind, rows in forged.groupby("kind"))


def _answers(decided: Decided, column: int | None, checked: bool) -> pd.DataFrame:
    """A row per trial. `passed` is the forgery check's answer: 1, 0, or NaN if it was unusable."""
    own, forged = decided.outcomes(column), decided.trials.forged
    flagged = forged.any(axis=1) if column is None else forged[:, column]
    passed = np.where(np.isnan(own.net) & ~flagged, np.nan, ~flagged)
    score = own.net if checked else own.scores
    return pd.DataFrame({"score": score, "accepted": own.accepted, "passed": passed})
