"""Which features tell people apart, by Student's t-test between every two people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from biochord.arrays import Array
from biochord.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CELLS = 200_000_000
_MOST_PANELS = 24


def differences(rows: ArrayLike, people: ArrayLike, *, alpha: float = 0.05) -> Array:
    """For each feature and pair of people, whether their means differ significantly.

    The test is Student's two-sided t with pooled variance, as in "Biometric Authentication Based
    on Electrocardiogram". It takes the rows as independent. Beats of one sitting are not, so it
    ranks features, but does not say that two people can be told apart on another day.

    Args:
        rows: Observations x features, such as one row per heartbeat.
        people: Whose each row is. Everyone needs two rows or more.
        alpha: The significance level of each test.

    Returns:
        Booleans as features x people x people, with the people in sorted order.

    Examples:
        >>> rows = [[1.0, 5.0], [1.1, 6.0], [3.0, 5.1], [3.1, 5.9]]
        >>> differences(rows, ["ann", "ann", "bob", "bob"])[:, 0, 1]
        array([ True, False])
    """
    table, owners = np.asarray(rows, dtype=float), np.asarray(people)
    if table.ndim != 2 or owners.shape != table.shape[:1] or not np.isfinite(table).all():
        raise InputError(
            "Give finite rows x features and a person for each row; "
            f"got shapes {table.shape} and {owners.shape}."
        )
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, got {alpha!r}.")
    ids, counts = np.unique(owners, return_counts=True)
    if len(ids) < 2 or counts.min() < 2:
        raise InputError("A t-test needs at least two people, with two rows or more each.")
    if table.shape[1] * len(ids) ** 2 > _MOST_CELLS:
        raise InputError(
            f"{table.shape[1]} features and {len(ids)} people make over {_MOST_CELLS:,} tests. "
            "Use fewer of either."
        )
    means = np.array([table[owners == person].mean(axis=0) for person in ids]).T
    squares = np.array([table[owners == person].var(axis=0) for person in ids]).T * counts
    freedom = counts[:, None] + counts - 2
    bar = stdtrit(freedom, 1 - alpha / 2) ** 2 * (1 / counts[:, None] + 1 / counts) / freedom
    # A constant's means can differ by rounding, while its variance is 0.
    rounding = (1e-12 * np.abs(means).max(axis=1)) ** 2
    return np.array(
        [
            (mean[:, None] - mean) ** 2 > bar * (square[:, None] + square) + least
            for mean, square, least in zip(means, squares, rounding, strict=True)
        ]
    )


def informativeness(rows: ArrayLike, people: ArrayLike, *, alpha: float = 0.05) -> Array:
    """Each feature's share of the pairs of people that it tells apart in `differences`.

    It also serves as the `score_func` of scikit-learn's `SelectKBest`.

    Examples:
        >>> informativeness([[1.0, 5.0], [1.1, 6.0], [3.0, 5.1], [3.1, 5.9]], list("aabb"))
        array([1., 0.])
    """
    return _shares(differences(rows, people, alpha=alpha))


def plot_differences(matrices: Array, names: Sequence[str]) -> "Figure":
    """A panel for each matrix from `differences`, bright where two people differ, and their sum."""
    import matplotlib.pyplot as plt

    if len(names) != len(matrices) or len(names) > _MOST_PANELS:
        raise InputError(
            f"Give a name for each of at most {_MOST_PANELS} matrices; "
            f"got {len(names)} names and {len(matrices)} matrices."
        )
    columns = int(np.ceil(np.sqrt(len(names) + 1)))
    lines = len(names) // columns + 1
    figure = plt.figure(figsize=(2.6 * columns + 0.6, 2.6 * lines), layout="constrained")
    axes = [figure.add_subplot(lines, columns, place + 1) for place in range(len(names) + 1)]
    for panel, matrix, name, share in zip(axes, matrices, names, _shares(matrices), strict=False):
        panel.imshow(matrix, cmap="gray", vmin=0, vmax=1)
        panel.set_title(f"{name}: {share:.0%}")
    image = axes[-1].imshow(matrices.sum(axis=0), vmin=0, vmax=len(names))
    axes[-1].set_title("All together")
    figure.colorbar(image, label="features that differ")
    figure.supxlabel("person")
    figure.supylabel("person")
    return figure


def _shares(matrices: Array) -> Array:
    count = matrices.shape[1]
    shares: Array = matrices.sum(axis=(1, 2)) / (count * (count - 1))
    return shares
