"""Measures over people: identification ranks, gaps between people and groups, and linkage."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.metrics import inputs
from biochord.metrics.curves import crossing, roc
from biochord.metrics.inputs import as_trials, number_ids

_SHUFFLES = 100


class PersonRates(NamedTuple):
    """One value per person in each field; NaN where the person has no such trials.

    Attributes:
        person: The ids, sorted as text.
        frr: How often the person is rejected.
        far: How often others get in as this person.
        far_as_impostor: How often this person gets in as someone else.
        eer: The EER of the trials that claim this person, with a threshold of their own.
    """

    person: Array
    frr: Array
    far: Array
    far_as_impostor: Array
    eer: Array


class OpenSet(NamedTuple):
    """Open-set identification at rising thresholds, so `fpir` falls and `fnir` rises."""

    fpir: Array
    fnir: Array
    thresholds: Array


class Zoo(NamedTuple):
    """One value per person in each field.

    Attributes:
        person: The ids, sorted as text.
        genuine: The mean of their genuine scores; NaN if there are none.
        impostor: The mean of their impostor scores, as the one claimed or as the impostor.
        animal: For those in the top or bottom quarter of both: "dove" (high genuine and low
            impostor scores), "chameleon" (both high), "phantom" (both low) or "worm". Else "".
    """

    person: Array
    genuine: Array
    impostor: Array
    animal: Array


def person_rates(
    scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, threshold: ArrayLike
) -> PersonRates:
    """Who is hard to recognise, easy to imitate, or good at imitating (Doddington et al. 1998).

    `threshold` is one number, or one per trial. `pandas.DataFrame(result._asdict())` is a table.
    """
    values, people, target, source = as_trials(scores, claimed, actual)
    accepted = np.isfinite(values) & (values >= np.asarray(threshold))
    genuine = target == source
    own_eer = np.full(len(people), np.nan)
    ends = np.cumsum(np.bincount(target))
    for person, claims in enumerate(np.split(np.argsort(target), ends[:-1])):
        own = genuine[claims]
        if own.any() and not own.all():
            own_eer[person] = crossing(*roc(values[claims[own]], values[claims[~own]])[:2])
    frr = _means(~accepted[genuine], target[genuine], people)
    far, as_impostor = (_means(accepted[~genuine], by[~genuine], people) for by in (target, source))
    return PersonRates(people, frr, far, as_impostor, own_eer)


def _means(values: Array, person: Array, people: Array) -> Array:
    """The mean of each person's values; NaN for one who has none."""
    counts = np.bincount(person, minlength=len(people))
    return np.bincount(person, values, len(people)) / np.where(counts > 0, counts, np.nan)


def cmc(scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, probe: ArrayLike) -> Array:
    """The cumulative match curve: element k is the share of probes identified at rank k + 1.

    Probes that were never compared with their own person are left out. A tie with an impostor
    counts against the probe, and one without a genuine score is never identified. A person with
    several scores for one probe is ranked by the best.

    Examples:
        >>> cmc([0.9, 0.2, 0.6, 0.5], ["a", "b", "a", "b"], ["a", "a", "b", "b"], [1, 1, 2, 2])
        array([0.5, 1. ])
    """
    values, people, target, source = as_trials(scores, claimed, actual)
    search = _number_probes(probe, source)
    genuine = target == source
    if not genuine.any():
        raise InputError("There are no genuine trials, so no probe can be identified.")
    values = np.where(np.isfinite(values), values, -np.inf)
    own = np.full(search.max() + 1, -np.inf)
    np.maximum.at(own, search[genuine], values[genuine])

    def candidates(among: Array) -> Array:
        pairs = np.sort(search[among] * len(people) + target[among])
        distinct = pairs[np.diff(pairs, prepend=-1) > 0]
        return np.bincount(distinct // len(people), minlength=len(own))

    ahead = candidates(~genuine & (values >= own[search]))[np.isfinite(own)]
    found = np.bincount(ahead, minlength=candidates(~genuine).max() + 1)
    return np.cumsum(found) / len(np.unique(search[genuine]))


def open_set(scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, probe: ArrayLike) -> OpenSet:
    """The false negative against the false positive identification rate, at rank 1.

    A search is a false negative unless the probe's own person scores highest, and at or above the
    threshold. Each probe also searches the gallery without its own person, as a stranger: a false
    positive if anyone reaches the threshold. Ties and missing scores count as in `cmc`.

    Examples:
        >>> ids = ["a", "b", "a", "b"], ["a", "a", "b", "b"], [1, 1, 2, 2]
        >>> curve = open_set([0.9, 0.2, 0.6, 0.5], *ids)
        >>> curve.fpir.tolist(), curve.fnir.tolist()
        ([1.0, 0.5, 0.0, 0.0], [0.5, 0.5, 0.5, 1.0])
    """
    values, _, target, source = as_trials(scores, claimed, actual)
    search, genuine = _number_probes(probe, source), target == source
    values = np.where(np.isfinite(values), values, -np.inf)
    own, rival = np.full((2, search.max() + 1), -np.inf)
    np.maximum.at(own, search[genuine], values[genuine])
    np.maximum.at(rival, search[~genuine], values[~genuine])
    found = np.where(own > rival, own, np.nan)
    return OpenSet(*roc(found[np.unique(search[genuine])], rival[np.unique(search[~genuine])]))


def zoo(scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike) -> Zoo:
    """Each person's place in the biometric menagerie of Yager and Dunstone."""
    values, people, target, source = as_trials(scores, claimed, actual)

    def means(among: Array) -> Array:
        kept = among & np.isfinite(values)
        return _means(np.tile(values[kept], 2), np.r_[target[kept], source[kept]], people)

    genuine, impostor = means(target == source), means(target != source)
    if np.isnan(genuine + impostor).all():
        raise InputError("Nobody has both a genuine and an impostor score.")
    (unlike, alike), (distinct, common) = (
        (mean < np.nanquantile(mean, 0.25), mean > np.nanquantile(mean, 0.75))
        for mean in (genuine, impostor)
    )
    corners = [alike & distinct, alike & common, unlike & distinct, unlike & common]
    animal = np.select(corners, ["dove", "chameleon", "phantom", "worm"], "")
    return Zoo(people, genuine, impostor, animal)


def _number_probes(probe: ArrayLike, source: Array) -> Array:
    names, name = number_ids(probe, len(source), "probe")
    # Different people may use the same probe names, such as "1" and "2".
    return number_ids(source * len(names) + name, len(source), "probe")[1]


class Differential(NamedTuple):
    """The gap between groups, by the measures of ISO/IEC 19795-10.

    Attributes:
        difference: The highest rate minus the lowest.
        ratio: The highest rate over the lowest; NaN if a group has no errors.
        worst_to_mean: The highest rate over the geometric mean of all; NaN likewise.
        gini: The mean absolute difference between two groups, over twice the mean rate. It is 0
            if all are equal, and 1 if one group has all the errors.
    """

    difference: float
    ratio: float
    worst_to_mean: float
    gini: float


def differential(rates: ArrayLike) -> Differential:
    """The gap between the groups' values of one error rate, all taken at the same threshold.

    Examples:
        >>> np.round(differential([0.01, 0.02, 0.04]), 3)
        array([0.03 , 4.   , 2.   , 0.429])
    """
    values = np.asarray(rates, dtype=float).ravel()
    if len(values) < 2:
        raise InputError(f"A differential needs two or more groups, got {len(values)}.")
    for value in values.tolist():
        inputs.check_fraction(value, "A group's rate")
    worst, positive = values.max(), values if values.all() else np.full(1, np.nan)
    apart = np.abs(values - values[:, None]).sum() / (len(values) * (len(values) - 1))
    return Differential(
        float(np.ptp(values)),
        float(worst / positive.min()),
        float(worst / np.exp(np.log(positive).mean())),
        float(apart / (2 * values.mean())) if worst else 0.0,
    )


class Unlinkability(NamedTuple):
    """`d_sys` from 0 (unlinkable) to 1, and the mean `baseline` that shuffled labels give."""

    d_sys: float
    baseline: float


def unlinkability(mated: ArrayLike, non_mated: ArrayLike, *, seed: int = 0) -> Unlinkability:
    """D_sys of Gomez-Barrero et al. 2018, from scores between templates under different keys.

    With LR(s) the ratio of the mated and non-mated densities, D(s) = max(0, 2 LR / (1 + LR) - 1),
    and D_sys is its mean over the mated scores. The densities are histograms with bins of equal
    count, so the scale and direction of the scores do not matter. Few scores bias D_sys upward:
    only what exceeds the baseline is evidence of linkage.

    Args:
        mated: Scores between two templates of one person.
        non_mated: Scores between templates of two people.
        seed: Seeds the shuffles.
    """
    same, different = inputs.both_classes(mated, non_mated, compared_only=True)
    bins = int(np.clip(np.sqrt(min(len(same), len(different))), 2, 100))
    # Edges from each class, or the rarer one could fall into a single bin.
    levels = np.linspace(0, 1, bins // 2 + 1)

    def d_sys(scores: Array) -> float:
        classes = scores[: len(same)], scores[len(same) :]
        edges = np.unique([np.quantile(part, levels) for part in classes])
        p, q = (
            np.bincount(np.searchsorted(edges, part), minlength=len(edges) + 1) / len(part)
            for part in classes
        )
        linked = p > q
        return float(np.sum(p[linked] * (p - q)[linked] / (p + q)[linked]))

    pooled, rng = np.concatenate([same, different]), np.random.default_rng(seed)
    shuffled = [d_sys(rng.permutation(pooled)) for _ in range(_SHUFFLES)]
    return Unlinkability(d_sys(pooled), float(np.mean(shuffled)))
