"""Published systems by name. Each is a short function that returns an unfitted `Authenticator`."""

from typing import TYPE_CHECKING

from biochord.registry import Registry

if TYPE_CHECKING:
    from biochord.authenticator import Authenticator

__all__ = ["RECIPES", "get", "names"]

RECIPES = Registry(
    "recipe",
    "biochord.recipes",
    {
        "plv-gamma": "biochord.recipes.ongoing:plv_gamma",
        "plv-beta": "biochord.recipes.ongoing:plv_beta",
        "pli-gamma": "biochord.recipes.ongoing:pli_gamma",
        "pli-beta": "biochord.recipes.ongoing:pli_beta",
        "mental-password": "biochord.recipes.evoked:mental_password",
        "mental-password-psd": "biochord.recipes.evoked:mental_password_psd",
        "familiarity": "biochord.recipes.evoked:familiarity",
        "erp-lda": "biochord.recipes.evoked:erp_lda",
        "hdca": "biochord.recipes.evoked:hdca",
        "steady-state-lda": "biochord.recipes.evoked:steady_state_lda",
        "ar-svm": "biochord.recipes.ongoing:ar_svm",
        "ar-one-class": "biochord.recipes.ongoing:ar_one_class",
        "packets-svm": "biochord.recipes.ongoing:packets_svm",
        "entropy-bayes": "biochord.recipes.ongoing:entropy_bayes",
        "alpha-mahalanobis": "biochord.recipes.ongoing:alpha_mahalanobis",
        "degree-lda": "biochord.recipes.ongoing:degree_lda",
        "csp-lda": "biochord.recipes.ongoing:csp_lda",
        "spectrum-knn": "biochord.recipes.ongoing:spectrum_knn",
        "spectrum-gmm": "biochord.recipes.ongoing:spectrum_gmm",
        "low-rank": "biochord.recipes.ongoing:low_rank",
        "best-channels": "biochord.recipes.ongoing:best_channels",
        "cnn": "biochord.recipes.neural:cnn",
        "siamese": "biochord.recipes.neural:siamese",
        "lstm": "biochord.recipes.neural:lstm",
        "graph": "biochord.recipes.neural:graph",
        "gan-defence": "biochord.recipes.gan:gan_defence",
        "ecg-cardiocycle-svm": "biochord.recipes.ecg:cardiocycle_svm",
        "ecg-cardiocycle-knn": "biochord.recipes.ecg:cardiocycle_knn",
        "ecg-wavelet-trees": "biochord.recipes.ecg:wavelet_trees",
        "ecg-fiducial-svm": "biochord.recipes.ecg:fiducial_svm",
        "eeg-gait": "biochord.recipes.multimodal:eeg_gait",
        "eeg-eog": "biochord.recipes.multimodal:eeg_eog",
        "eeg-keystroke-forest": "biochord.recipes.multimodal:eeg_keystroke_forest",
        "eeg-signature-lstm": "biochord.recipes.multimodal:eeg_signature_lstm",
        "eeg-voice-hmm": "biochord.recipes.multimodal:eeg_voice_hmm",
    },
)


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
