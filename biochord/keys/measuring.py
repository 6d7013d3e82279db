"""How a protection scheme does on people whom it never saw, when its secret is stolen."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import NamedTuple

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array, unit_length
from biochord.component import clone
from biochord.datasets.cohort import Cohort
from biochord.keys import embedding
from biochord.keys.base import KeyScheme
from biochord.keys.embedding import Background, learn, split_conditions, vector_of, where_usable
from biochord.keys.envelope import HEADER_BYTES, KEY_BYTES, Envelope
from biochord.matching.tokens import random_bytes, repeatable_tokens
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.cohort.splits import Tested, deal_folds
from biochord.pipeline.front_end import Windows
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner

# Stored data is compared by this many bytes after its header.
_COMPARED_BYTES = 512


class Protected(NamedTuple):
    """One protected enrolment: its stored bytes, and the vector that its secrets give away."""

    stored: bytes
    rebuilt: Array


class Linkage(NamedTuple):
    """Unlinkability of two enrolments that come from different sessions.

    Attributes:
        stored: By the share of equal bits in what is stored.
        opened: By the cosine of the vectors that are rebuilt with all secrets and keys.
    """

    stored: metrics.Unlinkability
    opened: metrics.Unlinkability


@dataclass(frozen=True)
class Measurement:
    """Trials in which every impostor has the claimed person's token or second secret.

    Attributes:
        scores: In the layout of `scores.csv`. For keys, `accepted` means that the key comes back.
        linkage: D_sys with its shuffled baseline.
    """

    scores: pd.DataFrame
    linkage: Linkage

    @property
    def owner(self) -> float:
        """The share of genuine probes that succeed. An unusable one fails."""
        return float(self._trials(genuine=True)["accepted"].mean())

    @property
    def impostor(self) -> float:
        """The share of impostor probes that succeed."""
        return float(self._trials(genuine=False)["accepted"].mean())

    @property
    def strength(self) -> float:
        """-log2 of the impostor rate, in bits. Zero successes count as one."""
        return -math.log2(max(self.impostor, 1 / len(self._trials(genuine=False))))

    def interval(self, *, genuine: bool) -> metrics.Interval:
        """The 95% interval of `owner` or `impostor`, over people."""
        rows = self._trials(genuine)
        return metrics.rate_interval(rows["accepted"], rows["claimed"], rows["actual"])

    def _trials(self, genuine: bool) -> pd.DataFrame:
        return self.scores[(self.scores["claimed"] == self.scores["actual"]) == genuine]


def links(tested: Tested, protect: Callable[[Windows], Protected]) -> Array:
    """For each enrolment and probe, both protected anew: whether mated, and two scores."""
    first = where_usable(protect, list(tested.enrolments.values()))
    second = where_usable(protect, [probe.windows for probe in tested.probes])
    if not first or not second:
        return np.empty((0, 3))
    actual = np.array([probe.person for probe in tested.probes])
    mated = actual[[*second], None] == np.array(list(tested.enrolments))[[*first]]
    (bits, vectors), (later_bits, later_vectors) = (_stacked(m.values()) for m in (first, second))
    scores = later_bits @ bits.T, later_vectors @ vectors.T
    return np.column_stack([column.ravel() for column in (mated, *scores)])


class Prepared(NamedTuple):
    """The slow part of `measure`, which all schemes on the same modalities and FAR can share."""

    folds: list[tuple[Background, Tested]]

    @classmethod
    def of(cls, scheme: KeyScheme, people: Cohort, runner: Runner) -> "Prepared":
        """Extract the features, and learn from each fold's background."""
        scheme.check_ranges()
        splits = deal_folds(people, scheme.far)
        planned = embedding.plan_front_end(scheme.modalities, scheme.window)
        front_end, extracted = extract(planned, people, runner, [split.train for split in splits])
        backgrounds = ([s for s in extracted if s.person in split.train] for split in splits)
        learned = [learn(Model(front_end), samples, scheme.far, runner) for samples in backgrounds]
        tested = [Tested.of(front_end, extracted, split) for split in splits]
        return cls(list(zip(learned, tested, strict=True)))

    @repeatable_tokens()
    def measure(self, scheme: KeyScheme) -> Measurement:
        """Lock each tested person's enrolment, and try every probe of the fold on it."""
        tables, linked = [], []
        for fold, (background, tested) in enumerate(self.folds):
            fitted = clone(scheme).adopt(background)
            tables.append(_trial_table(fitted, tested).assign(fold=fold))
            linked.append(links(tested, partial(_protect, fitted)))
        columns = ["fold", "claimed", "actual", "probe", "fused", "accepted"]
        return Measurement(pd.concat(tables, ignore_index=True)[columns], linkage(linked))


def measure(
    scheme: KeyScheme,
    people: Cohort,
    *,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> Measurement:
    """Measure a scheme's settings on the trials of `biochord.evaluate`, whose options it takes.

    Every impostor has the second secret. Samples are assessed as `lock` and `unlock` assess them.
    Whether the key comes back is read from the number of wrong symbols, without decoding: the codes
    correct up to a fixed number and no more, so this is exact. It is the same on every run.

    Examples:
        >>> people = bc.datasets.simulated(18, ["ecg"])
        >>> measure(bc.keys.KeyCombining("ecg"), people).scores.shape
        (108, 6)
    """
    return Prepared.of(scheme, people, Runner.of(n_jobs, cache, progress)).measure(scheme)


def linkage(linked: Sequence[Array]) -> Linkage:
    """From what `links` gave for each fold."""
    mated, *scores = np.concatenate(linked).T
    return Linkage(*(metrics.unlinkability(s[mated == 1], s[mated == 0]) for s in scores))


def _trial_table(scheme: KeyScheme, tested: Tested) -> pd.DataFrame:
    people, probes = list(tested.enrolments), [probe.windows for probe in tested.probes]
    enrolled = where_usable(scheme.enrolment, list(tested.enrolments.values()))
    references = [split_conditions(scheme.model_, kept)[0] for kept, _ in enrolled.values()]
    assessed, checked = embedding.assess_probes(scheme.model_, references, probes, scheme.cut_)
    margins = np.full((len(probes), len(references)), np.nan)
    for column, (_, own), vectors in zip(margins.T, enrolled.values(), checked, strict=True):
        if vectors:
            sketch, _ = scheme.sketch(own)
            column[[*vectors]] = scheme.margins(sketch, own, np.array([*vectors.values()]))
    margins = np.where(assessed.forged[..., 0], -1 - np.abs(margins), margins)
    fused = np.full((len(probes), len(people)), np.nan)
    fused[:, [*enrolled]] = np.where(assessed.unusable[..., 0], np.nan, margins)
    return pd.DataFrame(
        {
            "claimed": np.tile(people, len(tested.probes)),
            "actual": np.repeat([probe.person for probe in tested.probes], len(people)),
            "probe": np.repeat([probe.name for probe in tested.probes], len(people)),
            "fused": fused.ravel(),
            "accepted": (fused.ravel() >= 0).astype(int),
        }
    )


def _protect(scheme: KeyScheme, windows: Windows) -> Protected:
    vector = vector_of(scheme.model_, windows, enrol=True)
    sketch, material = scheme.sketch(vector)
    helper, _ = scheme.seal(Envelope.fresh(random_bytes(KEY_BYTES)), sketch, material)
    return Protected(helper[HEADER_BYTES:], scheme.rebuild(sketch, vector))


def _stacked(made: Collection[Protected]) -> tuple[Array, Array]:
    """The stored bits as -1 and 1, and the rebuilt vectors at unit length."""
    stored = np.array([np.frombuffer(one.stored[:_COMPARED_BYTES], np.uint8) for one in made])
    vectors = np.array([one.rebuilt for one in made])
    return 2.0 * np.unpackbits(stored, axis=1) - 1, unit_length(vectors)
