"""The detection costs of speaker recognition."""

import numpy as np
from numpy.typing import ArrayLike

from biochord.errors import InputError
from biochord.metrics.curves import roc
from biochord.metrics.inputs import both_classes


def min_dcf(
    genuine: ArrayLike,
    impostor: ArrayLike,
    *,
    prior: float = 0.01,
    miss_cost: float = 1.0,
    false_accept_cost: float = 1.0,
) -> float:
    """The least of `miss_cost * prior * FRR + false_accept_cost * (1 - prior) * FAR`.

    As in NIST's speaker evaluations, it is divided by the cost of the better fixed decision,
    so 1 is no better than rejecting (or accepting) everyone. `prior` is the share of genuine
    attempts expected in use.
    """
    miss, false_accept = miss_cost * prior, false_accept_cost * (1 - prior)
    if not (0 < prior < 1 and miss > 0 and false_accept > 0):
        raise InputError("prior must lie between 0 and 1, and both costs must be positive.")
    far, frr, _ = roc(genuine, impostor)
    return float(np.min(miss * frr + false_accept * far) / min(miss, false_accept))


def cllr(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The cost in bits of natural-log likelihood ratios (Brümmer and du Preez 2006).

    `(mean(log2(1 + exp(-genuine))) + mean(log2(1 + exp(impostor)))) / 2`: 0 is perfect, and
    1 is what no information costs. A trial without a score has a log ratio of 0.
    """
    mated, others = (np.where(np.isnan(s), 0, s) for s in both_classes(genuine, impostor))
    nats = np.logaddexp(0, -mated).mean() + np.logaddexp(0, others).mean()
    return float(nats / (2 * np.log(2)))
