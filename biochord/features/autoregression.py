"""Autoregressive models of one channel or of all together.

The models have no constant term, so remove the mean or a baseline first.
"""

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError

_TINY = 1e-300
# Lets the channels be linearly dependent, as they are after an average reference.
_RIDGE = 1e-9


def burg(data: Array, order: int) -> tuple[Array, Array]:
    """Fit x[t] = a_1 x[t-1] + ... + a_p x[t-p] + e[t] to each channel by Burg's method.

    Args:
        data: (..., samples), with no gaps.
        order: p.

    Returns:
        The coefficients as (..., order), and the variance of e as (...).

    Examples:
        >>> from scipy.signal import lfilter
        >>> noise = np.random.default_rng(0).normal(size=20_000)
        >>> burg(lfilter([1], [1, -0.9, 0.5], noise), 2)[0].round(1)
        array([ 0.9, -0.5])
    """
    _check_order(order, data.shape[-1], channels=1)
    forward = backward = np.asarray(data, dtype=float)
    coefficients = np.zeros((*data.shape[:-1], 0))
    variance = np.mean(forward**2, axis=-1)
    for _ in range(order):
        forward, backward = forward[..., 1:], backward[..., :-1]
        energy = np.vecdot(forward, forward) + np.vecdot(backward, backward)
        reflection = (2 * np.vecdot(forward, backward) / np.maximum(energy, _TINY))[..., None]
        forward, backward = forward - reflection * backward, backward - reflection * forward
        updated = coefficients - reflection * coefficients[..., ::-1]
        coefficients = np.concatenate([updated, reflection], axis=-1)
        variance = variance * (1 - reflection[..., 0] ** 2)
    return coefficients, variance


def vieira_morf(data: Array, order: int) -> tuple[Array, Array]:
    """Fit x[t] = A_1 x[t-1] + ... + A_p x[t-p] + e[t] to all channels together.

    A lattice whose reflection matrices come from the normalised partial correlation of the forward
    and backward errors, so the model is always stable (Morf, Vieira, Lee and Kailath 1978).

    Args:
        data: Channels x samples, with no gaps.
        order: p.

    Returns:
        A as (order, channels, channels), where A[k, i, j] leads from channel j to channel i with
        a delay of k + 1 samples, and the covariance of e.

    Examples:
        >>> data = np.random.default_rng(0).normal(size=(2, 20_000))
        >>> data[1, 1:] += 0.5 * data[0, :-1]
        >>> np.abs(vieira_morf(data, 1)[0]).round(1)
        array([[[0. , 0. ],
                [0.5, 0. ]]])
    """
    channels, length = data.shape
    _check_order(order, length, channels)
    forward = backward = np.asarray(data, dtype=float)
    ahead = behind = np.zeros((0, channels, channels))
    noise_ahead = noise_behind = forward @ forward.T / length
    for _ in range(order):
        forward, backward = forward[:, 1:], backward[:, :-1]
        white_forward = np.linalg.solve(_root(forward @ forward.T), forward @ backward.T)
        partial = np.linalg.solve(_root(backward @ backward.T), white_forward.T).T
        root_ahead, root_behind = _root(noise_ahead), _root(noise_behind)
        to_ahead = root_ahead @ partial @ np.linalg.inv(root_behind)
        to_behind = root_behind @ partial.T @ np.linalg.inv(root_ahead)
        forward, backward = forward - to_ahead @ backward, backward - to_behind @ forward
        ahead, behind = (
            np.concatenate([ahead - to_ahead @ behind[::-1], [to_ahead]]),
            np.concatenate([behind - to_behind @ ahead[::-1], [to_behind]]),
        )
        noise_ahead = root_ahead @ (np.eye(channels) - partial @ partial.T) @ root_ahead.T
        noise_behind = root_behind @ (np.eye(channels) - partial.T @ partial) @ root_behind.T
    return ahead, noise_ahead


def _root(covariance: Array) -> Array:
    ridge = max(_RIDGE * np.diag(covariance).mean(), _TINY)
    return np.linalg.cholesky(covariance + ridge * np.eye(len(covariance)))


def _check_order(order: int, length: int, channels: int) -> None:
    if order < 1:
        raise InputError(f"order must be at least 1, got {order!r}.")
    if length <= (needed := order * (channels + 1)):
        raise InputError(
            f"A model of order {order} on {channels} channel(s) needs more than {needed} samples, "
            f"got {length}. Use longer stretches, fewer channels or a lower order."
        )
