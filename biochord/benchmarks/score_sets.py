"""Fusion of other systems' published scores, beside logistic regression."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biochord import metrics
from biochord.benchmarks.base import FAR, Figure, Result, rates_got
from biochord.datasets.score_files import read_scores
from biochord.evaluation.folds import Fold, decide
from biochord.evaluation.other_systems import evaluate_scores, read_trials
from biochord.evaluation.report import Report
from biochord.fusion import CalibratedRule, WeightedSum

_FMR, _STRICT_FMR = 0.001, 0.0001
_FAILURE_CODE = -1
_PEER = "logistic regression"


def run_bssr1(data: Path) -> Result:
    """NIST's BSSR1: two face and two finger matchers, 517 people.

    It is fitted on the even rows and columns and tested on the odd ones, and the reverse.
    """
    files = sorted((data / "bssr1").glob("*.csv"))
    trials, _, labels, _ = read_trials(read_scores(*files, failure_codes=_FAILURE_CODE))
    place = pd.Index(pd.unique(trials.actual))
    claimed, actual = (place.get_indexer(ids) % 2 for ids in (trials.claimed, trials.actual))
    even, odd = (trials.rows((claimed == side) & (actual == side)) for side in (0, 1))
    folds = [Fold(even, odd), Fold(odd, even)]

    # One matcher failed on some faces, so three scores of the four are enough.
    decided = decide(CalibratedRule(WeightedSum(), far=_FMR, min_modalities=3), folds, labels)
    strict = decide(CalibratedRule(WeightedSum(), far=_STRICT_FMR, min_modalities=3), folds, labels)
    genuine = decided.trials.genuine
    # The usual recipe takes the failure code for a score.
    coded = [(np.nan_to_num(t.scores, nan=_FAILURE_CODE), t.genuine) for t in (even, odd)]
    peer = np.concatenate([_logistic(*known, new[0]) for known, new in (coded, coded[::-1])])

    def fnmr(scores: np.ndarray, fmr: float = _FMR) -> float:
        return metrics.frr_at_far(scores[genuine], scores[~genuine], fmr)

    threshold = metrics.threshold_at_far(decided.fused[~genuine], _FMR)
    people = decided.trials.actual[genuine]
    interval = metrics.rate_interval(~(decided.fused[genuine] >= threshold), people, people)
    usual, strictly = (_PEER, fnmr(peer)), (_PEER, fnmr(peer, _STRICT_FMR))
    figures = [
        Figure("fused FNMR at FMR 0.1%", fnmr(decided.fused), interval, most=0.004, peer=usual),
        *(
            Figure(f"{label} FNMR at FMR 0.1%", fnmr(scores))
            for label, scores in zip(labels, decided.trials.scores.T, strict=True)
        ),
        Figure("FAR at a FAR of 0.1% asked", decided.accepted[~genuine].mean(), most=2 * _FMR),
        Figure("FRR at a FAR of 0.1% asked", 1 - decided.accepted[genuine].mean()),
        Figure("fused FNMR at FMR 0.01%", fnmr(strict.fused, _STRICT_FMR), peer=strictly),
        Figure.count("false accepts at 0.01% asked", strict.accepted[~genuine].sum()),
        Figure("FRR at a FAR of 0.01% asked", 1 - strict.accepted[genuine].mean()),
    ]
    return Result(figures, Report(decided, labels, settings={"far": _FMR}).scores)


def run_sasv(data: Path) -> Result:
    """A speaker score fused with a forgery score, on the trials of the SASV 2022 challenge.

    It is fitted on the development set, and tested on other speakers and other kinds of forgery.
    """
    known, new = (
        read_scores(
            *(data / "sasv-scores" / f"{part}-{kind}.csv" for kind in ("bonafide", "spoof"))
        )
        for part in ("dev", "eval")
    )
    report = evaluate_scores(new, far=FAR, background=known, forgery_score="cm")
    fused, alone = report.table.loc["fused"], report.table.loc["asv"]
    forged, systems = new["attack"] != "", ["asv", "cm"]
    peer = _logistic(known[systems], known["genuine"], new[systems])
    classes = peer[new["genuine"]], peer[~new["genuine"] & ~forged], peer[forged]
    peer_eer, peer_cost = (_PEER, metrics.sasv_eer(*classes)), (_PEER, metrics.a_dcf(*classes))
    figures = [
        Figure("fused SASV-EER", fused["sasv_eer"], most=0.016, peer=peer_eer),
        # The challenge's organisers give 23.83% for these scores.
        Figure("speaker score SASV-EER", alone["sasv_eer"], least=0.2378, most=0.2388),
        Figure("fused min a-DCF", fused["min_a_dcf"], peer=peer_cost),
        *rates_got(fused),
        Figure.rate("IAPAR", fused, "iapar"),
        Figure("IAPAR of the worst kind", fused["iapar_worst"]),
        Figure("speaker score IAPAR", alone["iapar"]),
        Figure("APCER of the worst kind", fused["apcer"]),
        Figure("BPCER", fused["bpcer"]),
    ]
    return Result(figures, report.scores)


def _logistic(known: ArrayLike, genuine: ArrayLike, new: ArrayLike) -> np.ndarray:
    """The usual recipe: one straight line between the owners and all other trials."""
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    return np.asarray(model.fit(known, genuine).decision_function(new))
