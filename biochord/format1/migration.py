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
from biochord.matching.plda import distance_scales
from biochord.modalities import ECG, Keystroke, Modality, Voice
from biochord.modalities.keystroke.free import FreeText, surprise

_REACH = 4.0  # The standard deviations at which `RowPLDA` clipped.
# Tags began as the class names of format 1, in lower case and with hyphens.
_TAGS = {tag.replace("-", ""): tag for tag in state.PLACES}
_TAGS |= {"observer": "front-end", "decider": "calibrated-rule", "rowplda": "plda"}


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


def migrate(place: str, settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    """Today's part for a stored one, whose inner parts are migrated already."""
    name = place.partition(":")[2].lower() if place.startswith("biochord.") else ""
    tag = _TAGS.get(name)
    if name == "whitenedcosine":
        settings = settings | {"shrinkage": settings["shrinkage"] or None}
    elif name == "plda" and learned:
        # Its axes had the weights of the distance multiplied in.
        between = np.maximum(1 / learned["commonness_"].astype(np.float64) - 1, 1e-9)
        axes = (learned["axes_"] / distance_scales(between)).astype(np.float32)
        learned = {"mean_": learned["mean_"], "axes_": axes, "between_": between}
    elif name == "rowplda":
        settings = settings | {"score": "joint"}
        learned = learned and _with_scaling_inside(learned)
    elif name == "freetext" and learned:
        # An unfitted one is only a setting, and becomes today's.
        tag = "free-text-1"
    kind = state.find_part(tag or place)
    part = state.build(kind, settings, gathered(learned) if tag else learned)
    if isinstance(part, Modality):
        pin_features(part)
    return part


def _with_scaling_inside(learned: dict[str, Any]) -> dict[str, Any]:
    """`RowPLDA` standardised and clipped in a step of its own. A constant's scale is infinite."""
    centre, scale = learned.pop("centre_"), learned.pop("scale_")
    return learned | {
        "limits_": centre + np.outer([-_REACH, _REACH], scale),
        "mean_": centre + learned["mean_"] * np.where(np.isinf(scale), 0, scale),
        "axes_": learned["axes_"] / scale[:, None],
    }
