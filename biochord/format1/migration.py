"""From the parts of format 1, which went by module and class name, to today's.

Some matchers' settings or state have since taken another shape, and a modality chose its features
by looking at its matcher.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from biochord import state
from biochord.arrays import Array
from biochord.format1.model import gathered
from biochord.format1.voice import RoomCovariances
from biochord.matching.base import Needs, Template
from biochord.matching.plda import PLDA, distance_scales
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities import ECG, Keystroke, Modality, Voice
from biochord.modalities.keystroke.free import FreeText, surprise

_REACH = 4.0


def whitened_cosine(settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    """A shrinkage of 0 stood for None."""
    return state.build(
        WhitenedCosine, settings | {"shrinkage": settings["shrinkage"] or None}, learned
    )


def plda(settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    """Its axes had the weights of the distance multiplied in."""
    if learned:
        between = np.maximum(1 / learned["commonness_"].astype(np.float64) - 1, 1e-9)
        axes = (learned["axes_"] / distance_scales(between)).astype(np.float32)
        learned = {"mean_": learned["mean_"], "axes_": axes, "between_": between}
    return state.build(PLDA, settings, learned)


def row_plda(settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    """It standardised and clipped in a step of its own. A constant feature's scale is infinite."""
    if learned:
        centre, scale = learned.pop("centre_"), learned.pop("scale_")
        learned |= {
            "limits_": centre + np.outer([-_REACH, _REACH], scale),
            "mean_": centre + learned["mean_"] * np.where(np.isinf(scale), 0, scale),
            "axes_": learned["axes_"] / scale[:, None],
        }
    return state.build(PLDA, settings | {"score": "joint"}, learned)


def free_text(settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    """An unfitted one is only a setting, and becomes today's."""
    return state.build(FreeText1 if learned else FreeText, settings, learned)


class FreeText1(FreeText):
    """A fitted `FreeText` whose templates hold the expected style and its variance on each axis."""

    centre_: Array
    axes_: Array
    between_: Array

    def _enroll_style(self, styles: Array) -> dict[str, Array]:
        trust = self.between_ / (self.between_ + 1 / len(styles))
        expected = trust * ((styles.mean(axis=0) - self.centre_) @ self.axes_)
        return {"style": expected, "variance": 1 + trust / len(styles)}

    def _compare_style(self, templates: Sequence[Template], styles: Array) -> Array:
        points = (styles - self.centre_) @ self.axes_
        anyones = surprise(points / np.sqrt(1 + self.between_))
        own = (surprise((points - t["style"]) / np.sqrt(t["variance"])) for t in templates)
        return np.column_stack([(anyones - each).sum(axis=1) for each in own])


def pin_features(modality: Modality) -> None:
    """Keep those features, where the matcher's `needs` would now give others."""
    if isinstance(modality, Voice):
        modality.covariances_ = RoomCovariances()
    if modality.matcher is None or not isinstance(modality, ECG | Keystroke | Voice):
        return
    # Format 1 looked through one wrapper, and no further.
    inner = getattr(modality.matcher, "matcher", modality.matcher)
    bare = inner is not None and not hasattr(inner, "matcher")
    needs: Needs = inner.needs if bare and not isinstance(modality, ECG) else "rows"
    if needs != modality.needs:
        modality.needs_ = needs


# Tags began as the class names of format 1, in lower case and with hyphens.
_TAGS = {tag.replace("-", ""): tag for tag in state.PLACES}
_RESHAPED = {
    "biochord.matching.whitening:WhitenedCosine": whitened_cosine,
    "biochord.matching.plda:PLDA": plda,
    "biochord.modalities.eog.matcher:RowPLDA": row_plda,
    "biochord.modalities.keystroke.free:FreeText": free_text,
}
_TAGS |= {"observer": "front-end", "decider": "calibrated-rule"}


def migrate(place: str, settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    """Today's part for a stored one, whose inner parts are migrated already."""
    if place in _RESHAPED:
        return _RESHAPED[place](settings, learned)
    own = place.startswith("biochord.") and _TAGS.get(place.partition(":")[2].lower())
    if own:
        learned = gathered(learned)
    part = state.build(state.find_part(own or place), settings, learned)
    if isinstance(part, Modality):
        pin_features(part)
    return part
