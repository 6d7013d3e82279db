"""A Gaussian mixture or a hidden Markov model of everyone, adapted to each person."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from biochord.arrays import Array
from biochord.component import Count, Positive, Range
from biochord.errors import UnusableError
from biochord.matching.base import Ids, Matcher, Samples, Template, as_rows
from biochord.matching.rows import evenly, feature_scale, join_probes, stack_rows

_MOST_ROWS, _MOST_SAMPLES = 20_000, 60  # What the mixture, and the HMM's transitions, learn from.
_ROWS_PER_COMPONENT = 20  # Fewer give no usable mean and variance.
_LEAST_VARIANCE = 0.01  # Of a standardised feature, so that no Gaussian collapses onto a point.
_FARTHEST = 6  # In background standard deviations, as the root mean square over a row's features.
_PRIOR = 1.1  # Above 1, so that a state seen only in a last frame still gets its transitions.


@dataclass(eq=False, repr=False)
class GMMUBM(Matcher):
    """The mean log-likelihood ratio per row between a person's mixture and the background's.

    A person's means are adapted by MAP: (sum of their rows + r background mean) / (n + r), with
    n the rows' soft count in the component. After Reynolds, Quatieri and Dunn (2000). Rows far
    from every background row, where the ratio means nothing, count against the claim.

    Args:
        components: Diagonal Gaussians; fewer are used if there are under 20 rows for each.
        relevance: r, the number of rows that move a mean halfway.
        least_rows: A shorter enrolment is unusable, and a shorter probe gets NaN.

    Attributes:
        centre_: The mean row, and `scale_` each feature's spread, (features,).
        weights_: The background's mixture weights, (components,).
        means_: Its means, and `variances_` its variances, (components, features).

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(12, 6)), 2, axis=0)
        >>> samples = list(people[:, None] + rng.normal(size=(24, 50, 6)))
        >>> matcher = GMMUBM(4).fit(samples[4:], [str(i // 2) for i in range(20)])
        >>> own, other = matcher.compare([matcher.enroll(samples[:1])], samples[1:3]).ravel()
        >>> bool(own > other)
        True
    """

    needs = "frames"

    components: Count = 64
    _: KW_ONLY
    relevance: Positive = 16
    least_rows: Annotated[int, Range(0, whole=True)] = 1

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        from sklearn.mixture import GaussianMixture

        rows = stack_rows(samples, _MOST_ROWS)
        self.centre_, self.scale_ = rows.mean(axis=0), feature_scale(rows)
        mixture = GaussianMixture(
            min(self.components, max(len(rows) // _ROWS_PER_COMPONENT, 1)),
            covariance_type="diag",
            reg_covar=_LEAST_VARIANCE,
            max_iter=12,
            init_params="random_from_data",
            random_state=0,
        )
        # Later iterations cost time and gain no accuracy, so stopping early is meant.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(self.standardize(rows))
        self.weights_, self.means_ = mixture.weights_, mixture.means_
        self.variances_ = mixture.covariances_
        return self

    def standardize(self, rows: Array) -> Array:
        """Rows in the background's standard deviations, the space in which the mixture lives."""
        scaled: Array = (rows - self.centre_) / self.scale_
        return scaled

    def enroll(self, samples: Samples) -> Template:
        """The adapted means, components x dimensions."""
        rows = self.standardize(join_probes(samples)[0])
        rows = rows[is_plausible(rows)]
        if len(rows) < max(self.least_rows, 1):
            raise UnusableError("Too little of the recording is usable; record a longer one.")
        shares = self._explain(rows, self.means_)[1]
        totals = shares.T @ rows + self.relevance * self.means_
        return (totals / (shares.sum(axis=0)[:, None] + self.relevance)).astype(np.float32)

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        scores = np.full((len(probes), len(templates)), np.nan)
        for own, probe in zip(scores, probes, strict=True):
            rows = self.standardize(as_rows(probe))
            if len(rows) >= self.least_rows and np.isfinite(rows).all():
                ratios = np.column_stack([self._explain(rows, means)[0] for means in templates])
                ratios -= self._explain(rows, self.means_)[0][:, None]
                ratios = np.where(is_plausible(rows)[:, None], ratios, -1 - np.abs(ratios))
                own[:] = ratios.mean(axis=0)
        return scores

    def _explain(self, rows: Array, means: Array) -> tuple[Array, Array]:
        """Each row's log-likelihood, up to a constant, and each component's share in it."""
        precisions = 1 / self.variances_
        offsets = np.log(self.weights_) + (np.log(precisions) - means**2 * precisions).sum(1) / 2
        logs = rows @ (means * precisions).T - rows**2 @ precisions.T / 2 + offsets
        best = logs.max(axis=1, keepdims=True)
        shares = np.exp(np.maximum(logs - best, -50))
        total = shares.sum(axis=1, keepdims=True)
        return (best + np.log(total))[:, 0], shares / total


def is_plausible(standardized: Array) -> Array:
    """Whether each row is finite and near enough to the background for a model of it to hold."""
    plausible: Array = (standardized**2).mean(axis=1) < _FARTHEST**2
    return plausible


@dataclass(eq=False, repr=False)
class HMM(Matcher):
    """The log-likelihood ratio per row between a person's HMM and the background's.

    The raw likelihood would favour short probes. The background's states are the components of
    a Gaussian mixture, any of which may follow any other. A person's means and transitions are
    adapted by MAP (Gauvain and Lee 1994), with hmmlearn. Rows must be in time order; those far
    from every background row are left out, and count against the claim.

    Args:
        states: Fewer are used if the background has under 20 rows for each.
        relevance: The number of rows that move a state halfway to the person.
        least_rows: A shorter sample does not enrol, and gets NaN as a probe.

    Attributes:
        mixture_: The fitted `GMMUBM` whose components are the states.
        transitions_: The background's probabilities, (states, states).

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(12, 6)), 2, axis=0)
        >>> samples = list(people[:, None] + rng.normal(size=(24, 50, 6)))
        >>> matcher = HMM(4).fit(samples[4:], [str(i // 2) for i in range(20)])
        >>> own, other = matcher.compare([matcher.enroll(samples[:1])], samples[1:3]).ravel()
        >>> bool(own > other)
        True
    """

    needs = "frames"

    states: Count = 16
    _: KW_ONLY
    relevance: Positive = 16
    least_rows: Annotated[int, Range(0, whole=True)] = 5

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.mixture_ = GMMUBM(self.states, relevance=self.relevance).fit(samples, people)
        weights = self.mixture_.weights_
        self.transitions_ = (np.eye(len(weights)) + weights) / 2
        if sequences := self._sequences(evenly(samples, _MOST_SAMPLES)):
            self.transitions_ = self._adapt(sequences)[1]
        return self

    def enroll(self, samples: Samples) -> Template:
        """The adapted means and transitions."""
        sequences = self._sequences(samples)
        if not sequences:
            raise UnusableError(
                f"An HMM needs {self.least_rows} usable frames in one sample; record a longer one."
            )
        template = self._adapt(sequences)
        if not np.isfinite(self._model(*template).score(sequences[0])):
            raise UnusableError("No model could be made from this recording; record again.")
        return template

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        everyone = self._model(self.mixture_.means_, self.transitions_)
        models = [self._model(*template) for template in templates]
        scores = np.full((len(probes), len(models)), np.nan)
        for own, probe in zip(scores, probes, strict=True):
            for rows in self._sequences([probe]):
                ratios = np.array([model.score(rows) for model in models]) - everyone.score(rows)
                count = len(as_rows(probe))
                own[:] = (ratios - (count - len(rows))) / count
        return scores

    def _sequences(self, samples: Samples) -> list[Array]:
        scaled = [self.mixture_.standardize(as_rows(sample)) for sample in samples]
        kept = [rows[is_plausible(rows)] for rows in scaled]
        return [rows for rows in kept if len(rows) >= max(self.least_rows, 1)]

    def _adapt(self, sequences: Sequence[Array]) -> tuple[Array, Array]:
        model = self._model(self.mixture_.means_, self.transitions_)
        model.fit(np.concatenate(sequences), [len(rows) for rows in sequences])
        return model.means_, model.transmat_

    def _model(self, means: Array, transitions: Array) -> Any:
        from hmmlearn.hmm import GaussianHMM

        model = GaussianHMM(
            len(means),
            means_prior=means,
            means_weight=self.relevance,
            transmat_prior=_PRIOR + self.relevance * transitions,
            n_iter=1,
            params="mt",
            init_params="",
        )
        model.startprob_, model.transmat_ = self.mixture_.weights_, transitions
        model.means_, model.covars_ = means, self.mixture_.variances_
        return model
