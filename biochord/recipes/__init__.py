"""Published systems by name. Each is a short function that returns an unfitted `Authenticator`."""

from typing import TYPE_CHECKING

from biochord.registry import Registry

if TYPE_CHECKING:
    from biochord.authenticator import Authenticator

__all__ = ["RECIPES", "get", "names"]

# The recipes of each module. A recipe's function has its name, with underscores and without "ecg-".
_BUILT_IN = {
    "ongoing": """plv-gamma plv-beta pli-gamma pli-beta ar-svm ar-one-class packets-svm
        entropy-bayes alpha-mahalanobis degree-lda csp-lda spectrum-knn spectrum-gmm low-rank
        best-channels""",
    "evoked": "mental-password mental-password-psd familiarity erp-lda hdca steady-state-lda",
    "neural": "cnn siamese lstm graph",
    "gan": "gan-defence",
    "ecg": "ecg-cardiocycle-svm ecg-cardiocycle-knn ecg-wavelet-trees ecg-fiducial-svm",
    "multimodal": "eeg-gait eeg-eog eeg-keystroke-forest eeg-signature-lstm eeg-voice-hmm",
}
_PLACES = {
    name: f"{__name__}.{module}:{name.removeprefix('ecg-').replace('-', '_')}"
    for module, listed in _BUILT_IN.items()
    for name in listed.split()
}
RECIPES = Registry("recipe", "biochord.recipes", _PLACES)


def names() -> list[str]:
    """Every recipe's name, with those that other packages offer."""
    return RECIPES.names()


def get(
    name: str, *, far: float, window: float | None = None, **options: object
) -> "Authenticator":
    """The unfitted system with this name. As in its paper, it learns from no troubled copies.

    Only "gan-defence" detects forgeries; `set_params(forgeries=True)` adds that to another.

    Args:
        name: One of `names()`.
        far: As for `Authenticator`.
        window: Seconds in a window; the recipe's own choice if None.
        options: Any further arguments of the recipe's function, such as `markers`.

    Examples:
        >>> get("plv-gamma", far=0.01).window
        12
    """
    chosen = {} if window is None else {"window": window}
    system: Authenticator = RECIPES.get(name)(far=far, **chosen, **options)
    return system.set_params(troubles=False, forgeries=name == "gan-defence")
