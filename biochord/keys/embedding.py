"""What a key scheme learns from background people: unit vectors, and how near strangers come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar, cast

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.component import clone
from biochord.errors import InputError, UnlockError, UnusableError
from biochord.fusion.feature import FeatureFusion
from biochord.fusion.threshold import check_support, safe_threshold
from biochord.fusion.trials import Assessment
from biochord.matching.base import NO_FEATURES, VectorMatcher
from biochord.matching.distinctive import Distinctive
from biochord.modalities.plugins import ModalitySpec, by_label
from biochord.pipeline.cohort.extraction import Extracted
from biochord.pipeline.front_end import FrontEnd, Windows, usable_values, why_unusable
from biochord.pipeline.gallery import Reference
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import asks_protection

Made = TypeVar("Made")

_USUAL_FAR, _HIGHEST_USUAL_FAR = 0.001, 0.01
_LEAST_CUT = 0.01
_NUMBER = np.dtype("<f4")


class Background(NamedTuple):
    """A model fitted on all background people, and their cross-fitted impostor cosines."""

    model: Model
    impostor: Array
    far: float
    support: tuple[int, int]

    def threshold(self, scores: Array) -> float:
        """The threshold that holds the FAR, on one score for each of the impostor trials."""
        return safe_threshold(scores, self.far, *self.support)


def plan_front_end(modalities: ModalitySpec, window: float | None) -> FrontEnd:
    """A front end of one modality that embeds. Several are fused at feature level."""
    given = by_label(modalities)
    label, modality = given.popitem() if len(given) == 1 else ("feature", FeatureFusion(given))
    inner = modality.matcher
    embedded = inner if isinstance(inner, Distinctive) else Distinctive(inner)
    return FrontEnd({label: clone(modality).set_params(matcher=embedded)}, {}, window)


def settle_far(far: float | None, people: int) -> float:
    """The FAR to aim at, if this many people support it. None is 0.1%, or their lowest up to 1%."""
    if far is None:
        far = min(max(_USUAL_FAR, 1 / max(people * (people - 1), 1)), _HIGHEST_USUAL_FAR)
    check_support(far, people, "background people with usable samples")
    return far


def learn(
    model: Model, extracted: Sequence[Extracted], far: float | None, runner: Runner
) -> Background:
    """Fit on these samples, and score strangers whom the matcher had not seen."""
    ((label, modality),) = model.front_end.modalities_.items()
    if asks_protection(modality):
        raise InputError("A key scheme keeps no template, so leave BioHash out of its modalities.")
    people = {sample.person for sample in extracted if usable_values(sample.windows, label)}
    far = settle_far(far, len(people))
    trials = model.learn([sample for sample in extracted if sample.person in people], far, runner)
    impostor = trials.scores[~trials.genuine, 0]
    return Background(model, impostor[np.isfinite(impostor)], far, trials.support())


def vector_of(model: Model, windows: Windows, enrol: bool) -> Array:
    """A unit vector, such that a probe's cosine to an enrolment is the mean of its windows'.

    The mean of several windows is short. Stretching a probe's would raise a stranger's cosine,
    and so the FAR of long samples. A last coordinate, 0 in an enrolment, makes up the length.
    """
    ((label, modality),) = model.front_end.modalities_.items()
    matcher = cast("VectorMatcher", model.matchers_[label])
    if label not in windows:
        raise UnusableError(f"A sample must hold {' and '.join(modality.sources)}.")
    if reason := why_unusable(windows, label):
        raise UnusableError(reason)
    try:
        mean = matcher.embed(usable_values(windows, label)).mean(axis=0)
    except ValueError as error:
        raise UnusableError(
            f"The {label} features do not fit this model ({error}). Record as for the background."
        ) from error
    if not np.linalg.norm(mean) > 0:
        raise UnusableError(NO_FEATURES)
    if enrol:
        return np.append(unit_length(mean), 0).astype(np.float32)
    vector: Array = _completed(np.append(mean, 0)[None])[0]
    return vector


def assess_probes(
    model: Model, references: Sequence[Reference], probes: Sequence[Windows], cut: float
) -> tuple[Assessment, Iterator[dict[int, Array]]]:
    """The assessment, and for each reference the usable probes' vectors after it, by position."""
    assessed = model.compare([("", one) for one in references], probes, scored=False)
    whole = where_usable(lambda probe: vector_of(model, probe, enrol=False), probes)

    def against(column: int) -> dict[int, Array]:
        vectors = {}
        for row, vector in whole.items():
            if rest := assessed.trimmed.get((row, column, 0)):
                vector = vector_of(model, rest, enrol=False)
            penalty = assessed.penalty[row, column]
            vectors[row] = penalised(vector[None], penalty, cut)[0] if penalty else vector
        return vectors

    return assessed, map(against, range(len(references)))


def where_usable(make: Callable[[Windows], Made], samples: Sequence[Windows]) -> dict[int, Made]:
    """By position, what was made of each sample that was not refused."""
    made = {}
    for position, windows in enumerate(samples):
        with suppress(UnusableError, UnlockError):
            made[position] = make(windows)
    return made


def penalised(probes: Array, penalty: Array, cut: float) -> Array:
    """Probes' vectors made shorter, so that reaching `cut` takes a cosine higher by `penalty`."""
    size = max(abs(cut), _LEAST_CUT)
    return _completed(probes * (size / (size + penalty))[:, None])


def conditions_kept(model: Model, windows: Windows) -> bytes:
    """What helper data keeps of how an enrolment was recorded; nothing for a model of format 1."""
    reference, reasons = model.reference(windows)
    if reasons:
        raise UnusableError(next(iter(reasons.values())))
    parts = [*reference.conditions.values(), *reference.self_match.values()]
    return np.hstack([[], *parts, *reference.forgery_scores.values()]).astype(_NUMBER).tobytes()


def split_conditions(model: Model, kept: bytes) -> tuple[Reference, bytes]:
    """What `conditions_kept` put at the start of these bytes, and the rest."""
    reference = Reference(dict.fromkeys(model.matchers_), {}, {})
    for label, known in model.conditions_.items():
        numbers = np.frombuffer(kept, _NUMBER, known.centres_.shape[1] + 2)
        reference.conditions[label], reference.self_match[label] = numbers[:-2], numbers[-2:]
        kept = kept[numbers.nbytes :]
    for label in model.detectors_:
        reference.forgery_scores[label] = float(np.frombuffer(kept, _NUMBER, 1)[0])
        kept = kept[_NUMBER.itemsize :]
    return reference, kept


def _completed(vectors: Array) -> Array:
    vectors[:, -1] = np.sqrt(np.maximum(1 - (vectors[:, :-1] ** 2).sum(axis=1), 0))
    return vectors.astype(np.float32)
