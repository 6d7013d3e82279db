"""EEG systems that need a stimulus. `markers` are the labels of its events; any if None."""

from collections.abc import Sequence

from biochord.authenticator import Authenticator
from biochord.matching import HDCA, Classifier, Reduced, SimilarityRemoval
from biochord.modalities.eeg import EEG
from biochord.modalities.eeg.extractors import Extractor
from biochord.modalities.eeg.measures import MVAR, BurgSpectrum, SteadyState, Waveform
from biochord.modalities.eeg.pieces import Epochs, Frames, Records
from biochord.modalities.eeg.steps import ICA, BandPass, FirstDifference, Notch
from biochord.recipes.estimators import lda, svm

Markers = Sequence[str] | None

_BASELINE = (-0.2, 0.0)  # Seconds from a stimulus, over which its baseline is taken.


def mental_password(*, far: float, window: float = 10, markers: Markers = None) -> Authenticator:
    """ICA, baseline correction, MVAR of order 6 by Vieira-Morf, and a one-against-all SVM.

    After Abdulkader, Atia and Mostafa, "Single Trial Authentication with Mental Password Writing".
    The paper gives no length of a trial or its baseline; these are 2 s and 0.2 s.

    Published: HTER 3%; 6 people, 10-fold over trials.
    """
    return Authenticator([_password(MVAR(6, centre=False), markers)], far=far, window=window)


def mental_password_psd(
    *, far: float, window: float = 10, markers: Markers = None
) -> Authenticator:
    """`mental_password` with Burg spectra of order 6.

    Published: HTER 5%.
    """
    eeg = _password(BurgSpectrum(6, centre=False), markers)
    return Authenticator([eeg], far=far, window=window)


def _password(features: Extractor, markers: Markers) -> EEG:
    trials = Epochs(features, markers, span=(0, 2), baseline=_BASELINE)
    return EEG(prepare=ICA(None, unmix=True), features=trials, matcher=Classifier(svm()))


def familiarity(
    *, far: float, window: float = 10, markers: Markers = None, until: Markers = None
) -> Authenticator:
    """First differences while an image is shown, and an SVM after two rounds of similarity removal.

    After "Authentication with What You See and Remember in the Internet of Things". A person with
    30% of their rows confused must record again. The paper's headset writes `markers=["G"]` and
    `until=["C"]`. Without `until`, an epoch lasts 1 s. Each instant of it is one row.

    Published: FAR and FRR 1.1%; 30 people, one sitting split 70:30.
    """
    rows = Epochs(Records(), markers, until=until)
    eeg = EEG(prepare=[Notch(), FirstDifference()], features=rows, matcher=SimilarityRemoval(svm()))
    return Authenticator([eeg], far=far, window=window)


def erp_lda(*, far: float, window: float = 10, markers: Markers = None) -> Authenticator:
    """Each window's average ERP, PCA and LDA (Koike-Akino et al.).

    Published: accuracy 96.7%; 25 people, P300.
    """
    erp = Epochs(Waveform(32), markers, span=(0, 0.8), baseline=_BASELINE, average=True)
    eeg = EEG(prepare=BandPass(1, 30), features=erp, matcher=Reduced(Classifier(lda()), 20))
    return Authenticator([eeg], far=far, window=window)


def hdca(*, far: float, window: float = 10, markers: Markers = None) -> Authenticator:
    """Single epochs in 16 slices, and hierarchical discriminant component analysis (Wu et al.).

    Published: accuracy 91.46%; own and other faces.
    """
    epochs = Epochs(Waveform(16), markers, span=(0, 0.8), baseline=_BASELINE)
    eeg = EEG(prepare=BandPass(1, 30), features=epochs, matcher=Classifier(HDCA(16)))
    return Authenticator([eeg], far=far, window=window)


def steady_state_lda(
    *, far: float, window: float = 10, frequencies: Sequence[float] = range(36, 45)
) -> Authenticator:
    """CCA at the stimulus frequencies, near 40 Hz by default, and LDA (Seha and Hatzinakos).

    Published: accuracy 96.46%; 40 people, modulated tones.
    """
    eeg = EEG(features=Frames(SteadyState(list(frequencies)), 2), matcher=Classifier(lda()))
    return Authenticator([eeg], far=far, window=window)
