"""Identification ranks, and error rates person by person."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.metrics.curves import roc
from biochord.metrics.equal_error import crossing
from biochord.metrics.inputs import as_scores, number_people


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


def person_rates(
    scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, threshold: ArrayLike
) -> PersonRates:
    """Who is hard to recognise, easy to imitate, or good at imitating (Doddington et al. 1998).

    `threshold` is one number, or one per trial. `pandas.DataFrame(result._asdict())` is a table.
    """
    values = as_scores(scores, "trial")
    people, target, source = number_people(claimed, actual, len(values))
    accepted = np.isfinite(values) & (values >= np.asarray(threshold))
    genuine = target == source

    def share(events: Array, person: Array, among: Array) -> Array:
        trials = np.bincount(person[among], minlength=len(people))
        hits = np.bincount(person[among & events], minlength=len(people))
        shares: Array = hits / np.where(trials > 0, trials, np.nan)
        return shares

    own_eer = np.full(len(people), np.nan)
    for person in np.intersect1d(target[genuine], target[~genuine]):
        claims = target == person
        far, frr, _ = roc(values[claims & genuine], values[claims & ~genuine])
        own_eer[person] = crossing(far, frr)
    return PersonRates(
        person=people,
        frr=share(~accepted, target, genuine),
        far=share(accepted, target, ~genuine),
        far_as_impostor=share(accepted, source, ~genuine),
        eer=own_eer,
    )


def cmc(scores: ArrayLike, claimed: ArrayLike, actual: ArrayLike, probe: ArrayLike) -> Array:
    """The cumulative match curve: element k is the share of probes identified at rank k + 1.

    Probes that were never compared with their own person are left out. A tie with an impostor
    counts against the probe, and one without a genuine score is never identified. A person with
    several scores for one probe is ranked by the best.

    Example:
        >>> cmc([0.9, 0.2, 0.6, 0.5], ["a", "b", "a", "b"], ["a", "a", "b", "b"], [1, 1, 2, 2])
        array([0.5, 1. ])
    """
    values = as_scores(scores, "trial")
    people, target, source = number_people(claimed, actual, len(values))
    names, name = np.unique(np.asarray(probe).astype(str).ravel(), return_inverse=True)
    if len(name) != len(values):
        raise InputError(f"Got {len(values)} trials, but {len(name)} probe names.")
    # Different people may use the same probe names, such as "1" and "2".
    _, search = np.unique(source * len(names) + name, return_inverse=True)
    genuine = target == source
    if not genuine.any():
        raise InputError("There are no genuine trials, so no probe can be identified.")
    values = np.where(np.isfinite(values), values, -np.inf)
    own = np.full(search.max() + 1, -np.inf)
    np.maximum.at(own, search[genuine], values[genuine])

    def candidates(among: Array) -> Array:
        pairs = np.unique(search[among] * len(people) + target[among])
        return np.bincount(pairs // len(people), minlength=len(own))

    ahead = candidates(~genuine & (values >= own[search]))[np.isfinite(own)]
    found = np.bincount(ahead, minlength=candidates(~genuine).max() + 1)
    curve: Array = np.cumsum(found) / len(np.unique(search[genuine]))
    return curve
