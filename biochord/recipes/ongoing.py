"""EEG systems without a stimulus, from two papers.

"Review on EEG-Based Authentication Technology" names each system's features and classifier. Orders,
bands and frame lengths are ours. The PLV and PLI systems are those of "How Time Window Influences
Biometrics Performance", which names no reference; its figures come out with the average one.
"""

from typing import Literal

from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from biochord import matching
from biochord.authenticator import Authenticator
from biochord.features.filters import Band
from biochord.matching import Classifier, Distance, Matcher
from biochord.modalities.eeg import EEG, measures
from biochord.modalities.eeg.extractors import FeatureChoice, Spectrum, StepChoice
from biochord.modalities.eeg.measures import AR, DELTA, GAMMA, HIGH_BETA, BandPower, WaveletPackets
from biochord.modalities.eeg.pieces import Frames, PerChannel
from biochord.modalities.eeg.steps import AverageReference, BandPass, FIRBandPass, Notch
from biochord.recipes.estimators import lda, svm


def framed(features: FeatureChoice, matcher: Matcher, prepare: StepChoice = ()) -> EEG:
    """EEG with a row of features for every two seconds."""
    return EEG(prepare=prepare, features=Frames(features, 2), matcher=matcher)


def ar_svm(*, far: float, window: float = 10) -> Authenticator:
    """Autoregressive coefficients and an SVM (Keshishzadeh et al.; Brigham and Kumar).

    Published: accuracy 97.43%; 104 people at rest.
    """
    return Authenticator([framed(AR(), Classifier(svm()), Notch())], far=far, window=window)


def ar_one_class(*, far: float, window: float = 10) -> Authenticator:
    """AR and band power, and a one-class SVM, which with this kernel is SVDD (Pham et al.).

    Published: accuracy 99.9%; motor imagery.
    """
    eeg = framed([AR(), BandPower()], matching.OneClass(OneClassSVM(gamma="auto")), Notch())
    return Authenticator([eeg], far=far, window=window)


def packets_svm(*, far: float, window: float = 10) -> Authenticator:
    """Wavelet packet energies and an SVM (Bashar et al.).

    Published: accuracy 94.44%; 9 people at rest.
    """
    eeg = framed(WaveletPackets(), Classifier(svm()), BandPass(1, 45))
    return Authenticator([eeg], far=far, window=window)


def entropy_bayes(*, far: float, window: float = 10) -> Authenticator:
    """Fourier, wavelet, AR and entropy features, and naive Bayes (Zeynali and Seyedarabi).

    Published: accuracy 85.97% by a Bayesian network; 7 people.
    """
    features = [BandPower(), WaveletPackets(level=2), AR(), measures.Entropy()]
    return Authenticator([framed(features, Classifier(GaussianNB()))], far=far, window=window)


def alpha_mahalanobis(*, far: float, window: float = 10) -> Authenticator:
    """Individual alpha frequency and delta power, by Mahalanobis distance (Thomas and Vinod).

    Published: accuracy 90%; at rest.
    """
    eeg = framed([measures.AlphaFrequency(), BandPower([DELTA])], Distance("mahalanobis"))
    return Authenticator([eeg], far=far, window=window)


def degree_lda(*, far: float, window: float = 10) -> Authenticator:
    """Node degrees of the PLV network, and LDA (Kong et al.).

    Published: accuracy 99.1%; motor imagery.
    """
    eeg = framed(measures.NodeDegree(), Classifier(lda()), AverageReference())
    return Authenticator([eeg], far=far, window=window)


def csp_lda(*, far: float, window: float = 10) -> Authenticator:
    """Common spatial patterns of the person against the background, and LDA (Jayarathne et al.).

    Published: accuracy 96.97%; sounds and images.
    """
    matcher = Classifier(make_pipeline(matching.CSP(), lda()), standardize=False)
    eeg = framed(measures.Covariance(), matcher, BandPass(8, 30))
    return Authenticator([eeg], far=far, window=window)


def spectrum_knn(*, far: float, window: float = 10) -> Authenticator:
    """Band power and k nearest neighbours.

    The source gives no error rate.
    """
    eeg = framed(BandPower(), Classifier(KNeighborsClassifier(15, weights="distance")))
    return Authenticator([eeg], far=far, window=window)


def spectrum_gmm(*, far: float, window: float = 10) -> Authenticator:
    """Spectra from 8 to 30 Hz, and a Gaussian mixture with MAP adaptation (Marcel et al.).

    Published, as Abdulkader, Atia and Mostafa report it: HTER 6.6 to 20.5%; motor imagery, one day.
    """
    eeg = framed(Spectrum((8, 30)), matching.Reduced(matching.GMMUBM(4), 40), AverageReference())
    return Authenticator([eeg], far=far, window=window)


def low_rank(*, far: float, window: float = 10) -> Authenticator:
    """The low-rank background of the spectrogram (Kong et al.).

    Published: accuracy over 95%; several tasks.
    """
    return Authenticator([framed(Spectrum(), matching.LowRankBackground())], far=far, window=window)


def best_channels(*, far: float, window: float = 10, channels: int = 8) -> Authenticator:
    """Spectra of the few channels that best tell the background people apart.

    The source gives no error rate for this method.
    """
    best = matching.BestBlocks(matching.WhitenedCosine(), channels)
    eeg = EEG(features=PerChannel(Spectrum()), matcher=best)
    return Authenticator([eeg], far=far, window=window)


def coupling(method: Literal["plv", "pli"], band: Band) -> EEG:
    """Phase coupling of all pairs of channels in one band, scored by 1 / (1 + distance)."""
    return EEG(
        prepare=[AverageReference(), FIRBandPass(*band)],
        features=measures.PhaseCoupling(method),
        matcher=Distance(reciprocal=True),
    )


def plv_gamma(*, far: float, window: float = 12) -> Authenticator:
    """PLV from 30 to 45 Hz: the paper's best with eyes open.

    Published: EER 1.8%; 109 people, pairs of epochs within one run, eyes open.
    """
    return Authenticator([coupling("plv", GAMMA)], far=far, window=window)


def plv_beta(*, far: float, window: float = 12) -> Authenticator:
    """PLV from 20 to 30 Hz: the paper's best with eyes closed.

    Published: EER 3.5%; 109 people, pairs of epochs within one run, eyes closed.
    """
    return Authenticator([coupling("plv", HIGH_BETA)], far=far, window=window)


def pli_gamma(*, far: float, window: float = 12) -> Authenticator:
    """PLI from 30 to 45 Hz.

    Published: worse than PLV; plotted only.
    """
    return Authenticator([coupling("pli", GAMMA)], far=far, window=window)


def pli_beta(*, far: float, window: float = 12) -> Authenticator:
    """PLI from 20 to 30 Hz.

    Published: worse than PLV; plotted only.
    """
    return Authenticator([coupling("pli", HIGH_BETA)], far=far, window=window)
