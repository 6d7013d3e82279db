"""Fusing authenticators that were fitted apart."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from biochord.arrays import Array
from biochord.authenticator import Authenticator, as_authenticator
from biochord.datasets.cohort import Cohort, as_cohort
from biochord.errors import InputError
from biochord.fusion.calibrated_rule import Strategy
from biochord.fusion.threshold import check_support, people_needed
from biochord.fusion.trials import KeptTrials
from biochord.matching.tokens import repeatable_tokens
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.cohort.splits import CALIBRATION_PROBES, Split, Tested
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner

# Genuine trials that are made by pairing the parts' own: enough to weigh the modalities by.
_GENUINE_PAIRINGS = 2000


def combine(
    *parts: Authenticator,
    far: float,
    fusion: Strategy = "weighted-sum",
    min_modalities: int | None = None,
    people: Cohort | None = None,
) -> Authenticator:
    """One authenticator from fitted ones, such as a starter and a model of your own.

    Each part keeps its window, its matchers and its checks. The threshold is set on the fused
    score. Without `people`, the parts' background trials are paired at random for that. This
    assumes that a stranger who resembles someone in one modality is no likelier to in another. If
    two parts read one sensor, or share a source of trouble, the FAR can be higher: give `people`.

    Args:
        parts: Fitted, with no modality label in common.
        far: How often a stranger may get in, as a fraction.
        fusion: A rule on scores or decisions, as for `Authenticator`.
        min_modalities: How many modalities are enough; all by default.
        people: Recorded with all the sensors at once, and in no part's background. Only the fusion
            and the threshold are learned from them.

    Returns:
        A fitted `Authenticator` with nobody enrolled.
    """
    people_needed(far)
    ends = [as_authenticator(part).front_end_ for part in parts]
    labels = Counter(label for end in ends for label in end.labels)
    if not parts or max(labels.values()) > 1:
        raise InputError(
            f"Give fitted parts with different labels; got {[*labels.elements()]}. To name a "
            "modality, fit it as in Authenticator({'left': 'ecg'}, ...)."
        )
    modalities = {label: one for end in ends for label, one in end.modalities.items()}
    window = ends[0].window if len({end.window for end in ends}) == 1 else None
    auth = Authenticator(
        modalities, far=far, fusion=fusion, window=window, min_modalities=min_modalities
    )
    front_end, calibration = auth.plan()
    if any(end.joints for end in (front_end, *ends)):
        raise InputError(
            "Fitted models are fused by their scores or decisions. To fuse by feature or signal "
            "within a part, fit it as in Authenticator({'both': FeatureFusion([...])}, ...)."
        )
    if not all(part.trials_ for part in parts):
        raise InputError("A part is of an earlier format, and holds no trials. Fit it again.")
    front_end = front_end.unite(ends) if len(ends) > 1 else ends[0]
    model = Model(front_end).unite([part.model_ for part in parts])
    kept = _paired(parts) if people is None else _measured(model, as_cohort(people), far)
    if far < kept.lowest_far:
        raise InputError(
            f"The data behind {' and '.join(labels)} support a FAR down to {kept.lowest_far:.2g}, "
            f"not {far:g}. Fit on more background people of your own."
        )
    calibration.fit(kept.showing(far), [*labels]).check_reach(model.best_)
    return auth.from_records(auth.get_params(deep=False), model, calibration, kept)


@repeatable_tokens()
def _measured(model: Model, people: Cohort, far: float) -> KeptTrials:
    """Everyone's later samples against everyone's first session."""
    check_support(far, len(people.people), "people with joint recordings")
    samples = extract_with(model.front_end, people, Runner())
    for sample, seen in zip(samples, model.has_seen(samples) or (), strict=False):
        if seen:
            raise InputError(
                f"A part was fitted on {sample.name}, so its scores would set too low a threshold. "
                "Give people whom no part has seen."
            )
    tested = Tested.of(model.front_end, samples, Split([], people.people, CALIBRATION_PROBES))
    claims = [(person, model.reference(own)[0]) for person, own in tested.enrolments.items()]
    found = model.compare(claims, [probe.windows for probe in tested.probes])
    return KeptTrials.of(tested.trials(found), far)


def _paired(parts: Sequence[Authenticator]) -> KeptTrials:
    """Each part's trials paired at random with the others', as if they were independent.

    They count as the people of the part that has the fewest pairs.
    """
    kept = [part.trials_ for part in parts if part.trials_]
    if len(kept) == 1:
        return kept[0]
    rng, least = np.random.default_rng(0), max(kept, key=lambda one: one.lowest_far)
    mated = [np.equal(*one.people.T) for one in kept]
    sizes = {True: _GENUINE_PAIRINGS, False: max(int((~own).sum()) for own in mated)}

    def drawn(own: Array) -> Array:
        kinds = (np.resize(rng.permutation(np.flatnonzero(own == k)), n) for k, n in sizes.items())
        return np.concatenate([*kinds])

    rows = {id(one): drawn(own) for one, own in zip(kept, mated, strict=True)}
    return KeptTrials(
        least.people[rows[id(least)]],
        np.hstack([one.scores[rows[id(one)]] for one in kept]),
        np.hstack([one.quality[rows[id(one)]] for one in kept]),
        least.lowest_far,
    )
