"""Models that are fitted already, for those who have no background people of their own."""

from collections.abc import Sequence
from pathlib import Path

from biochord.authenticator import Authenticator
from biochord.combining import combine
from biochord.errors import InputError
from biochord.fusion.calibrated_rule import Strategy
from biochord.modalities.voice.encoders import CamPlusPlus
from biochord.model_file import read_model
from biochord.pipeline.forgery_detector import ForgeryDetector

NAMES = ("ecg", "keystroke", "voice")
DETECTED = ("ecg", "voice")
"""Those that have a forgery detector, in a file of its own."""
ENCODERS = ("cam++",)
"""The pretrained encoders that the voice starter is calibrated for, beside its built-in method."""
MODELS = Path(__file__).with_name("models")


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
    for name in set(names) & set(DETECTED):
        detector = read_model(MODELS / f"{name}.detector", "detector", ForgeryDetector)
        parts[name].model_.detectors_ = {name: detector}
    return combine(*parts.values(), far=far, fusion=fusion, min_modalities=min_modalities)
