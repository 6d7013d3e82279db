"""From one probe's comparisons with one person's references to a decision with its evidence."""

from collections.abc import Mapping

import numpy as np

from biochord.decision import Decision, Evidence, Outcome
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.trials import FORGED
from biochord.pipeline.front_end import FrontEnd, Windows, why_unusable
from biochord.pipeline.model import Comparisons

JOINT = "fused"
"""The label under which signal or feature fusion is scored beside its members."""

NO_SCORE = "The recording cannot be compared with the enrolment; record it as you did then."
NO_TEMPLATE = "This sensor was not enrolled; use another, or enrol again with it."
MATCH = "The sample matches."
MISMATCH = "The sample does not match."


def decide_claim(
    front_end: FrontEnd, calibration: CalibratedRule, probe: Windows, compared: Comparisons
) -> Decision:
    """What `CalibratedRule.decide` makes of the mean score against the references, explained."""
    labels, quality, enrolled = front_end.labels, compared.quality, compared.enrolled
    counts = np.where(enrolled.any(axis=0), enrolled.sum(axis=0), np.nan)
    scores = np.where(enrolled, compared.scores[0], 0).sum(axis=0, keepdims=True) / counts
    penalty = compared.penalty[0].sum(axis=0, keepdims=True) / np.fmax(counts, 1)
    forged = (compared.penalty[0] == FORGED).any(axis=0) & np.isfinite(penalty[0])
    penalty[0, forged] = FORGED
    doubts = compared.reasons[0, compared.penalty[0].argmax(axis=0), range(len(labels))]
    decided = calibration.decide(scores, quality, penalty)
    score, threshold = float(decided.scores[0]), float(np.ravel(decided.threshold)[0])

    left = np.where(np.isinf(penalty), np.nan, scores)
    reasons = {}
    for i in np.flatnonzero(np.isnan(left[0])):
        failed = doubts[i] if np.isinf(penalty[0, i]) else why_unusable(probe, labels[i])
        reasons[labels[i]] = (failed or NO_SCORE) if counts[i] > 0 else NO_TEMPLATE
    asked, settled = decided.consulted[0], np.isfinite(score + threshold)
    weights = calibration.rule_.influence(left, quality)[0] * asked * settled
    shares = weights / (weights[: len(front_end.modalities)].sum() or 1)
    needed = calibration.modality_thresholds_ + np.where(penalty[0] < FORGED, penalty[0], 0)
    columns = np.column_stack([left[0], needed, quality[0], shares]).tolist()
    evidence = {
        label: Evidence(*row, reasons.get(label, ""))  # type: ignore[call-arg]
        for label, row in zip(front_end.modalities, columns, strict=False)
    }

    if not settled and forged.any() and calibration.rule.stops_early:
        # Asking for a further sensor would tell that the forgery scored well.
        return Decision(Outcome.REJECT, MISMATCH, evidence=evidence, forged=True)
    if not settled:
        wanted = {k: why for k, why in reasons.items() if asked[labels.index(k)]} or reasons
        needs = front_end.sources(k for k in wanted if k != JOINT or len(wanted) == 1)
        usual = float(calibration.decide(scores, quality).threshold)
        return Decision(Outcome.UNUSABLE, sentences(wanted), np.nan, usual, np.nan, evidence, needs)
    why = MATCH if decided.accepted[0] else MISMATCH
    # A model of simulated people says so whatever the score, since it protects nobody.
    doubted = penalty.any() and not decided.accepted[0] and not forged.any()
    if doubted and (front_end.simulated_ or calibration.decide(scores, quality).accepted[0]):
        why = " ".join(dict.fromkeys(doubts[penalty[0] > 0])).strip() or why
    outcome = Outcome.ACCEPT if decided.accepted[0] else Outcome.REJECT
    llr = float(calibration.llr(scores, quality, penalty)[0])
    return Decision(outcome, why, score, threshold, llr, evidence, forged=bool(forged.any()))


def sentences(reasons: Mapping[str, str]) -> str:
    """The members' reasons as one text. A joint modality's would only repeat them."""
    own = {label: why for label, why in reasons.items() if why and label != JOINT}
    return " ".join(f"{label}: {why}" for label, why in own.items()) or reasons.get(JOINT, "")
