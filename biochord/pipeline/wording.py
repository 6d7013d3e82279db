"""Words for the claimant and causes for the operator: from an assessment to a `Decision`."""

from collections.abc import Mapping

import numpy as np

from biochord.arrays import Array
from biochord.decision import Cause, Decision, Evidence, Outcome, Refusal
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.trials import Assessment
from biochord.pipeline.front_end import FrontEnd, Windows, why_unusable

JOINT = "fused"
"""The label under which signal or feature fusion is scored beside its members."""

NO_SCORE = "The recording cannot be compared with the enrolment; record it as you did then."
NO_TEMPLATE = "This sensor was not enrolled; use another, or enrol again with it."
MATCH = "The sample matches."
MISMATCH = "The sample does not match."


def decide_claim(
    front_end: FrontEnd, calibration: CalibratedRule, probe: Windows, assessed: Assessment
) -> Decision:
    """The decision on one probe, by its mean score against one person's references."""
    labels, claim = front_end.labels, assessed.over_references()
    decided = calibration.decide_assessed(claim)
    score, threshold = float(decided.scores[0]), float(np.ravel(decided.threshold)[0])
    asked, settled = decided.consulted[0], np.isfinite(score + threshold)
    scores = np.where(claim.unusable, np.nan, claim.scores)
    lacking = refusals(labels, probe, claim, np.isnan(scores[0]))

    weights = calibration.rule_.influence(scores, claim.quality)[0] * asked * settled
    shares = weights / (weights[: len(front_end.modalities)].sum() or 1)
    evidence = {}
    for i, label in enumerate(front_end.modalities):
        own, usual = float(scores[0, i]), float(calibration.modality_thresholds_[i])
        needed, refusal = usual + float(claim.penalty[0, i]), lacking.get(label)
        if refusal:
            cause: Cause | None = refusal.cause
        elif claim.forged[0, i] or usual <= own < needed:
            cause = Cause.of(claim.cause[0, i]) or Cause.MISMATCH
        else:
            cause = Cause.MISMATCH if own < usual else None
        numbers = own, needed, float(claim.quality[0, i]), float(shares[i])
        evidence[label] = Evidence(*numbers, str(refusal or ""), cause)

    if not settled and claim.forged.any() and calibration.rule.stops_early:
        # Asking for a further sensor would tell that the forgery scored well.
        return Decision(Outcome.REJECT, MISMATCH, evidence=evidence, cause=Cause.FORGERY)
    if not settled:
        wanted = {k: why for k, why in lacking.items() if asked[labels.index(k)]} or lacking
        return Decision(
            Outcome.UNUSABLE,
            sentences(wanted),
            threshold=float(calibration.decide(claim.scores, claim.quality).threshold),
            evidence=evidence,
            needs=front_end.sources(k for k in wanted if k != JOINT or len(wanted) == 1),
            cause=next((why.cause for why in wanted.values()), Cause.UNUSABLE),
        )
    llr = float(calibration.llr_assessed(claim)[0])
    if decided.accepted[0]:
        return Decision(Outcome.ACCEPT, MATCH, score, threshold, llr, evidence)
    why, cause = _rejection(calibration, claim, front_end.simulated_)
    return Decision(Outcome.REJECT, why, score, threshold, llr, evidence, cause=cause)


def refusals(
    labels: list[str], probe: Windows, claim: Assessment, lacking: Array
) -> dict[str, Refusal]:
    """By label, why each of the modalities that are `lacking` a score for this claim has none."""
    found = {}
    for i in np.flatnonzero(lacking):
        gate = why_unusable(probe, labels[i])
        if not claim.enrolled[i]:
            found[labels[i]] = Refusal(NO_TEMPLATE)
        elif claim.unusable[0, i]:
            found[labels[i]] = Refusal(claim.advice[0, i] or NO_SCORE, Cause.CONDITIONS)
        else:
            # To a model that looks for no forgeries, a machine's signal is junk like any other.
            cause = Cause.UNUSABLE if gate.cause == Cause.FORGERY else gate.cause
            found[labels[i]] = Refusal(gate or NO_SCORE, cause)
    return found


def _rejection(
    calibration: CalibratedRule, claim: Assessment, simulated: bool
) -> tuple[str, Cause]:
    """Advice is given only if the calibration alone stood in the way."""
    if claim.forged.any():
        return MISMATCH, Cause.FORGERY
    doubted = (claim.penalty > 0) | claim.unusable
    advice = " ".join(dict.fromkeys(claim.advice[doubted])).strip()
    # A model of simulated people says so whatever the score, since it protects nobody.
    if advice and (simulated or calibration.decide(claim.scores, claim.quality).accepted[0]):
        return advice, Cause.CONDITIONS
    return MISMATCH, Cause.MISMATCH


def sentences(reasons: Mapping[str, str]) -> str:
    """The members' reasons as one text. A joint modality's would only repeat them."""
    own = {label: why for label, why in reasons.items() if why and label != JOINT}
    return " ".join(f"{label}: {why}" for label, why in own.items()) or str(reasons.get(JOINT, ""))
