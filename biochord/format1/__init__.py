"""Reading and migrating the stores and key models of format 1. `scoring` scores them.

A store had one tree, one log, and one record for all settings. Parts went by module and class name.
Some matchers' settings or state have since taken another shape, and a modality chose its features
by looking at its matcher.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from biochord import state
from biochord.arrays import Array
from biochord.errors import StoreError
from biochord.format1.scoring import Model1, RoomCovariances
from biochord.matching.base import Needs, Template
from biochord.matching.plda import distance_scales
from biochord.modalities import ECG, Keystroke, Modality, Voice
from biochord.modalities.keystroke.free import FreeText, surprise
from biochord.pipeline.front_end import FrontEnd
from biochord.pipeline.model import Model

Read = Callable[[str, str], bytes]
"""The plain bytes of the row with this name, which must have this nonce unless that is empty."""

_DEPTH = 3  # Of the tree.
_REACH = 4.0  # The standard deviations at which `RowPLDA` clipped.
# Tags began as the class names of format 1, in lower case and with hyphens.
_TAGS = {tag.replace("-", ""): tag for tag in state.PLACES}
_TAGS |= {"observer": "front-end", "decider": "calibrated-rule", "rowplda": "plda"}


def listed_rows(read: Read, prefix: str = "", nonce: str = "") -> dict[str, str]:
    """The nonce of each record that the tree vouches for, by name."""
    node: dict[str, str] = json.loads(read(f"node/{prefix}", nonce))
    if len(prefix) == _DEPTH:
        return node
    return {k: v for child in node.items() for k, v in listed_rows(read, *child).items()}


def stored_model(record: bytes | None) -> tuple[Any, dict[str, Any]]:
    """The authenticator, and the policy's settings."""
    model = state.loads(record or b"", migrate)
    check_versions(model["authenticator"].front_end_, model["versions"], "The store")
    return model["authenticator"], model["policy"]


def logged_events(read: Read, span: bytes | None) -> Iterator[list[Any]]:
    """The log, as a rising negative number, time, person, action, outcome and client."""
    first, end = state.loads(span) if span else (0, 0)
    event: list[Any] = [0.0]
    for number in range(first, end):
        try:
            event = json.loads(read(f"audit/{number:012}", ""))
        except StoreError:
            # A damaged log stopped no login, so it must not stop the store from opening.
            event = [event[0], "", "upgrade", f"entry {number} was missing or damaged", ""]
        yield [number - end, *event]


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


def gathered(learned: dict[str, Any]) -> dict[str, Any]:
    """A part's learned state, with what an authenticator or key scheme kept loose in a model."""
    if "cut_" in learned and "calibration_" in learned:
        learned["llr_line_"] = learned.pop("calibration_")
    if "decider_" in learned:
        model, rule = Model1(learned["observer_"]), learned["decider_"]
        model.matchers_, model.calibration_ = learned["matchers_"], rule
        model.stranger_ = vars(rule).pop("stranger_")
        return {"model_": model, "calibration_": rule}
    if "observer_" in learned:
        keyed = Model(learned.pop("observer_"))
        keyed.matchers_ = dict.fromkeys(keyed.front_end.labels, learned.pop("matcher_"))
        # Without known conditions there is no penalty, which is all that `cut_` is for.
        return learned | {"model_": keyed, "cut_": 1.0}
    return learned


def check_versions(front_end: FrontEnd, stored: Mapping[str, int], place: str) -> None:
    """Refuse a plug-in whose features have changed. Format 1 listed the versions by class name."""
    for modality in {*front_end.modalities_.values(), *front_end.sensors}:
        name = type(modality).__name__
        if stored.get(name, modality.version) != modality.version:
            raise StoreError(
                f"{place} was made with version {stored[name]} of the {name} modality, and version "
                f"{modality.version} gives other features. Install the earlier release, or fit "
                "and enrol again."
            )
