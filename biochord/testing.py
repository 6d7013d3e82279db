"""Checks of a modality, against the contract and under trouble, for the tests of a plug-in."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from biochord import metrics, state
from biochord.authenticator import Authenticator
from biochord.component import clone
from biochord.datasets.cohort import Cohort
from biochord.datasets.simulation import simulated
from biochord.errors import BiochordError, PluginError, StoreError
from biochord.evaluation.stressing import Stress, stress
from biochord.modalities.base import Features, Modality
from biochord.modalities.hooks import make_matcher
from biochord.modalities.plugins import by_label
from biochord.pipeline.cohort.extraction import Extracted, extract, load
from biochord.pipeline.front_end import FrontEnd, holds, usable_values
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import fit_matchers
from biochord.signals import Keystrokes, Signal

_PEOPLE, _TESTED = 12, 5  # People simulated, and those of them held out from the matcher.
# What `check_troubles` allows: a rise of the FAR, as a share and in trials, and junk that enrols.
_MOST_EXTRA_FAR, _CHANCE_TRIALS, _MOST_JUNK = 0.03, 5, 0.1


def check_modality(
    modality: str | Modality | type[Modality],
    people: Cohort | None = None,
    *,
    window: float | None = None,
) -> None:
    """Raise `PluginError`, naming the broken promise, unless a modality keeps the contract.

    It must leave its input unchanged, give the same features twice, call junk unusable, score
    genuine trials above impostors, score each pair on its own, and survive being stored.

    Args:
        modality: A name, an object or a class.
        people: At least 12 people with two samples each. By default, its own `simulate` makes them.
        window: As for `Authenticator`.

    Examples:
        >>> check_modality("ecg")
    """
    ((label, given),) = by_label(modality() if isinstance(modality, type) else modality).items()
    cohort = people or simulated(_PEOPLE, [given])
    cohort = cohort.subset(cohort.people[: 2 * _PEOPLE])
    front_end, extracted = extract(FrontEnd({label: clone(given)}, {}, window), cohort, Runner())
    configured = front_end.modalities_[label]
    good = [
        entry for entry, s in zip(cohort, extracted, strict=True) if usable_values(s.windows, label)
    ]
    _require(len(good) >= len(extracted) / 2, label, "calls most good recordings unusable")
    sample = next(s for s in load(good[0]) if holds(s, configured))
    recording = configured.take(sample)
    if window and configured.continuous and isinstance(recording, Signal):
        recording = recording.windows(window)[0]
    _check_extraction(label, configured, recording)
    _check_matching(label, configured, extracted)


def check_troubles(
    modality: str | Modality | type[Modality],
    people: Cohort | None = None,
    *,
    window: float | None = None,
) -> Stress:
    """Run `stress` at a FAR of 1%, and raise `PluginError` if a trouble lets strangers in.

    A trouble fails if it raises the FAR by more than 3 points and by more than 5 trials. Junk
    fails if it enrols more than a tenth of the people.

    The arguments are those of `check_modality`, but `people` must be at least 17 with two sessions
    each. The result holds the rates under each trouble that the modality declares.
    """
    ((label, given),) = by_label(modality() if isinstance(modality, type) else modality).items()
    auth = Authenticator({label: given}, far=0.01, window=window)
    found = stress(auth, people or simulated(3 * _PEOPLE, [given]))
    table = found.table.droplevel("sensor")
    allowed = table["far"].iloc[0] + np.maximum(_MOST_EXTRA_FAR, _CHANCE_TRIALS / table["impostor"])
    junk = (table["kind"] == "junk") & (table["enrolled"] > _MOST_JUNK)
    for name in table.index[table["far"] > allowed]:
        _require(False, label, f"lets in {table['far'][name]:.0%} of strangers under {name}")
    _require(not junk.any(), label, f"enrols {', '.join(table.index[junk])}; raise UnusableError")
    return found


def _check_extraction(label: str, modality: Modality, recording: Any) -> None:
    before = copy.deepcopy(recording)
    first = modality.observe(recording)
    _require(_same(before, recording), label, "changes the recording that it is given")
    _require(_same(first, modality.observe(before)), label, "gives other features the second time")
    try:
        reloaded = state.loads(state.dumps(modality))
    except StoreError as error:
        raise PluginError(f"The {label} modality cannot be stored: {error}") from error
    _require(_same(first, reloaded.observe(before)), label, "gives other features after a reload")
    for kind, junk in _junk(recording):
        try:
            usable = isinstance(modality.observe(junk), Features)
        except BiochordError as error:
            raise PluginError(f"On {kind}, raise UnusableError. Instead: {error}") from error
        _require(not usable, label, f"takes features from {kind}; raise UnusableError")


def _check_matching(label: str, modality: Modality, extracted: list[Extracted]) -> None:
    values: dict[str, list[Any]] = {}
    for sample in extracted:
        values.setdefault(sample.person, []).extend(usable_values(sample.windows, label))
    tested = [person for person, own in values.items() if len(own) > 1][-_TESTED:]
    _require(
        len(tested) == _TESTED, label, f"needs {_TESTED} people with two usable samples to check"
    )
    background = [sample for sample in extracted if sample.person not in tested]
    matcher = fit_matchers({label: make_matcher(modality)}, background)[label]
    fitted = state.dumps(matcher)
    templates = [matcher.enroll(values[person][:-1]) for person in tested]
    _require(state.dumps(matcher) == fitted, label, "changes its matcher when someone enrols")

    probes = [values[person][-1] for person in tested]
    scores = matcher.compare(templates, probes)
    own = np.eye(_TESTED, dtype=bool)
    _require(scores.shape == own.shape, label, "must score probes x templates")
    _require(
        metrics.auc(scores[own], scores[~own]) > 0.6,
        label,
        "does not score genuine trials above impostors; higher must mean more alike",
    )
    alone = state.loads(fitted).compare(state.loads(state.dumps(templates[:1])), probes[:1])
    _require(
        np.allclose(alone, scores[0, 0], rtol=1e-3, atol=1e-3, equal_nan=True),
        label,
        "gives a pair another score on its own, or after a reload",
    )


def _junk(like: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(like, Signal):
        noise = np.random.default_rng(0).normal(size=like.data.shape) * np.nanstd(like.data)
        yield "a flat line", like.replace(data=np.ones_like(like.data))
        yield "NaN", like.replace(data=np.full_like(like.data, np.nan))
        yield "white noise", like.replace(data=noise)
        yield "three samples", like.replace(data=like.data[:, :3])
    elif isinstance(like, Keystrokes):
        yield "no typing", Keystrokes([], [])
        yield "pasted text", Keystrokes(0 * like.press, 0 * like.press, like.keys)


def _same(first: Any, second: Any) -> bool:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return plain(vars(value)) if isinstance(value, Signal | Keystrokes | Features) else value

    try:
        np.testing.assert_equal(plain(first), plain(second))
    except AssertionError:
        return False
    return True


def _require(kept: bool, label: str, fault: str) -> None:
    if not kept:
        raise PluginError(f"The {label} modality {fault}.")
