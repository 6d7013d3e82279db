"""Which channels, bands or waves carry identity: the error rate of each part's features alone."""

from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd

from biochord.arrays import Array
from biochord.datasets.cohort import Cohort
from biochord.errors import InputError
from biochord.evaluation.folds import ErrorRates
from biochord.evaluation.protocol import enrol_and_compare
from biochord.fusion.trials import Trials
from biochord.matching.base import Values
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.base import Features, Modality
from biochord.modalities.ecg.matcher import MIRRORED
from biochord.modalities.eeg import EEG
from biochord.modalities.hooks import vectors_of
from biochord.modalities.plugins import by_label
from biochord.pipeline.cohort.extraction import Extracted, extract
from biochord.pipeline.cohort.splits import Split, deal_folds
from biochord.pipeline.front_end import FrontEnd, usable_values
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import fit_matchers

Part = tuple[str, str]
"""A kind of part, and its name."""


def identity_by_part(
    modality: str | Modality,
    people: Cohort,
    *,
    window: float | None = None,
    n_jobs: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The EER of each part of a modality's features on its own, in the default protocol.

    Every part gets the same plain matcher, `WhitenedCosine`, so compare the parts with each other
    and not with the whole system. For the default EEG, a "channel" is its power in each band, and
    a "band" is its power and coupling at all channels. Any other modality has a "block" for each
    named block of its features: for ECG these are the waves, lead by lead. A part with a single
    feature has no cosine, and is left out. The options are those of `raw_scores`.

    It needs features in named parts, which EOG and a password lack. It ranks the parts, and does
    not say what the whole system would lose without one. Within one sitting, an electrode's contact
    counts as identity.

    Returns:
        `eer`, `eer_low` and `eer_high`, indexed by `kind` and `part`.
    """
    splits, runner = deal_folds(people), Runner.of(n_jobs, cache, progress)
    front_end, extracted = extract(FrontEnd(by_label([modality]), {}, window), people, runner)
    ((label, configured),) = front_end.modalities_.items()
    found = {
        id(v): _parts(configured, v) for s in extracted for v in usable_values(s.windows, label)
    }
    names = [*dict.fromkeys(k for parts in found.values() for k, v in parts.items() if v.size > 1)]
    if len(names) < 2:
        raise InputError(f"These recordings give no {label} features in two or more named parts.")

    def rates(part: Part) -> dict[str, float]:
        known = {k: own[part] for k, own in found.items() if np.isfinite(own.get(part, [])).any()}
        trials = Trials.join([_trials(front_end, extracted, known, split) for split in splits])
        return ErrorRates(trials).equal_error(trials.scores[:, 0])

    table = pd.DataFrame(runner.map(rates, names, "Parts", threads=True))
    table.attrs["caveats"] = list(people.caveats)
    return table.set_axis(pd.MultiIndex.from_tuples(names, names=["kind", "part"]))


def _parts(modality: Modality, values: Values) -> dict[Part, Array]:
    vectors = vectors_of(modality, values)
    if isinstance(modality, EEG) and "profile" in vectors:
        edges, names = modality.profile_layout
        profile = vectors["profile"].reshape(len(edges), -1)
        channels = {("channel", name): profile[:, i] for i, name in enumerate(names)}
        return channels | {
            ("band", f"{low}-{high} Hz"): row
            for (low, high), row in zip(edges, profile, strict=True)
        }
    return {
        ("block", name.strip("/").replace("/", " ")): vector
        for name, vector in vectors.items()
        if not name.startswith(MIRRORED)
    }


def _trials(
    front_end: FrontEnd, samples: list[Extracted], vectors: dict[int, Array], split: Split
) -> Trials:
    """A split's trials on one part's `vectors`, which go by the `id` of a window's values."""
    (label,), train, model = front_end.labels, set(split.train), Model(front_end)
    taught = (id(v) for s in samples if s.person in train for v in usable_values(s.windows, label))
    known = [vectors[key] for key in taught if key in vectors]
    # What a bad channel left unknown counts as the background's mean.
    usual = np.ma.masked_invalid(np.asarray(known)).mean(axis=0).filled(0) if known else 0

    def narrowed(seen: Features | str) -> Features | str:
        if isinstance(seen, str):
            return seen
        if (vector := vectors.get(id(seen.values))) is None:
            return "This part is unknown."
        return Features(np.where(np.isnan(vector), usual, vector)[None])

    samples = [
        replace(s, windows={k: [*map(narrowed, v)] for k, v in s.windows.items()}) for s in samples
    ]
    background = [sample for sample in samples if sample.person in train]
    model.matchers_ = fit_matchers({label: WhitenedCosine()}, background)
    return enrol_and_compare(model, samples, split)
