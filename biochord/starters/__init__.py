"""Models that are fitted already, for those who have no background people of their own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from biochord.authenticator import Authenticator
from biochord.errors import InputError
from biochord.fusion.calibrated_rule import Strategy
from biochord.fusion.threshold import people_needed
from biochord.fusion.trials import KeptTrials
from biochord.modalities.voice.encoders import CamPlusPlus
from biochord.model_file import read_model
from biochord.pipeline.forgery_detector import ForgeryDetector
from biochord.pipeline.model import Model

NAMES = ("ecg", "keystroke", "voice")
DETECTED = ("ecg", "voice")
"""Those that have a forgery detector, in a file of its own."""
ENCODERS = ("cam++",)
"""The pretrained encoders that the voice starter is calibrated for, beside its built-in method."""
MODELS = Path(__file__).with_name("models")

_GENUINE_PAIRINGS = 2000


def starter(
    modalities: str | Sequence[str],
    *,
    far: float,
    fusion: Strategy = "weighted-sum",
    min_modalities: int | None = None,
    encoder: str | None = None,
) -> Authenticator:
    """An authenticator that learned from public recordings. Enrol and verify at once.

    Its threshold is set for sensors that it never saw, and follows the people who enrol. A model
    fitted on people recorded with your own sensor rejects fewer owners.

    Args:
        modalities: One or more of "ecg" (one lead), "keystroke" (free text) and "voice".
        far: How often a stranger may get in, as a fraction.
        fusion: A rule on scores or decisions, as for `Authenticator`.
        min_modalities: How many modalities are enough; all by default.
        encoder: "cam++" recognises voices with a pretrained network, which rejects far fewer
            owners. It is downloaded once (28 MB), unless `BIOCHORD_MODELS` names its folder.

    Returns:
        A fitted `Authenticator` with nobody enrolled.

    Raises:
        InputError: There is no such starter, or its data cannot support that FAR.
        ReadError: The encoder's file is missing or wrong. The message says how to get it.
    """
    people_needed(far)
    names = list(dict.fromkeys([modalities] if isinstance(modalities, str) else modalities))
    if not names or any(name not in NAMES for name in names):
        raise InputError(
            f"There are starters for {', '.join(NAMES)}; got {modalities!r}. For anything else, "
            "fit an Authenticator on background people."
        )
    files = {name: MODELS / f"{name}.model" for name in names}
    if encoder is not None:
        if str(encoder).lower() not in ENCODERS or "voice" not in names:
            raise InputError(
                f'The only encoder is "cam++", for the voice starter; got {encoder!r}.'
            )
        CamPlusPlus().network()
        files["voice"] = MODELS / "voice-cam++.model"
    parts = {name: Authenticator.load(path) for name, path in files.items()}
    auth = Authenticator(
        {name: part.front_end_.modalities[name] for name, part in parts.items()},
        far=far,
        fusion=fusion,
        min_modalities=min_modalities,
    )
    front_end, calibration = auth.plan()
    if front_end.joints:
        raise InputError(f"Starters are fused by their scores or decisions, not by {fusion!r}.")
    trials = _chimeric([part.trials_ for part in parts.values() if part.trials_])
    if far < trials.lowest_far:
        raise InputError(
            f"The data behind the {' and '.join(names)} starter support a FAR down to "
            f"{trials.lowest_far:.2g}, not {far:g}. Fit on more background people of your own."
        )
    model, models = Model(front_end), [part.model_ for part in parts.values()]
    _unite(front_end, [m.front_end for m in models], "modalities_", "shortest_", "usual_", "rates_")
    _unite(model, models, "matchers_", "conditions_")
    model.detectors_ = {
        name: read_model(MODELS / f"{name}.detector", "detector", ForgeryDetector)
        for name in names
        if name in DETECTED
    }
    model.best_ = np.concatenate([one.best_ for one in models])
    model.pretrained_ = True
    calibration.fit(trials.showing(far), names).check_reach(model.best_)
    return auth.from_records(auth.get_params(deep=False), model, calibration, trials)


def _unite(whole: object, parts: Sequence[object], *mappings: str) -> None:
    for name in mappings:
        setattr(whole, name, {k: v for part in parts for k, v in getattr(part, name).items()})


def _chimeric(parts: Sequence[KeptTrials]) -> KeptTrials:
    """Each modality's trials paired at random with the others', as if they were independent.

    They count as the people of the modality that has the fewest pairs.
    """
    if len(parts) == 1:
        return parts[0]
    rng, least = np.random.default_rng(0), max(parts, key=lambda part: part.lowest_far)
    mated = [np.equal(*part.people.T) for part in parts]
    sizes = {True: _GENUINE_PAIRINGS, False: max(int((~own).sum()) for own in mated)}
    rows = [
        np.concatenate(
            [
                np.resize(rng.permutation(np.flatnonzero(own == kind)), n)
                for kind, n in sizes.items()
            ]
        )
        for own in mated
    ]
    return KeptTrials(
        least.people[rows[parts.index(least)]],
        np.hstack([part.scores[own] for part, own in zip(parts, rows, strict=True)]),
        np.hstack([part.quality[own] for part, own in zip(parts, rows, strict=True)]),
        least.lowest_far,
    )
