"""The systems of "Biometric Authentication Based on Electrocardiogram".

The paper identifies people among a closed set, as `ecg_identification` does. Here its features
and classifiers verify: each classifier learns one person against the background.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from biochord.arrays import Array
from biochord.authenticator import Authenticator
from biochord.component import Count
from biochord.features.informativeness import informativeness
from biochord.matching import Classifier, Matcher, NearestNeighbours
from biochord.matching.base import Ids, Samples, Values, as_rows
from biochord.matching.reduction import Reducing
from biochord.matching.rows import labelled_rows
from biochord.modalities.ecg import ECG
from biochord.recipes.estimators import svm


class Informative(Reducing):
    """Any matcher on the features that pairwise t-tests on the background rank highest.

    Args:
        matcher: Sees the chosen features.
        keep: How many, at most.

    Attributes:
        chosen_: Their columns, best first.
    """

    def __init__(self, matcher: Matcher, keep: Count) -> None:
        self.matcher = matcher
        self.keep = keep

    def _learn(self, samples: Samples, people: Ids) -> None:
        shares = informativeness(*labelled_rows(samples, people))
        self.chosen_ = np.argsort(-shares, kind="stable")[: self.keep]

    def _reduce(self, sample: Values) -> Array:
        return as_rows(sample)[:, self.chosen_]


def cardiocycle_svm(*, far: float, window: float | None = None) -> Authenticator:
    """Whole 0.6 s cardiocycles, and an SVM with the paper's tuned C and gamma.

    Published: accuracy 99%.
    """
    matcher = Classifier(svm().set_params(C=10, gamma=0.001))
    return Authenticator([ECG("cardiocycle", matcher=matcher)], far=far, window=window)


def cardiocycle_knn(*, far: float, window: float | None = None) -> Authenticator:
    """Whole cardiocycles, and the distance to the five nearest enrolled ones.

    Published: accuracy 90% for k-NN.
    """
    ecg = ECG("cardiocycle", matcher=NearestNeighbours(5))
    return Authenticator([ecg], far=far, window=window)


def wavelet_trees(
    *, far: float, window: float | None = None, wavelet: str = "haar"
) -> Authenticator:
    """Discrete wavelet coefficients, and extremely randomised trees.

    Published: accuracy 92% for an extra tree.
    """
    trees = Classifier(ExtraTreesClassifier(50, class_weight="balanced"))
    return Authenticator([ECG("wavelet", wavelet=wavelet, matcher=trees)], far=far, window=window)


def fiducial_svm(*, far: float, window: float | None = None, keep: int = 6) -> Authenticator:
    """The most informative of the eight amplitudes and times of P, Q, S and T, and an SVM.

    Published: t-tests between 51 people; no error rate.
    """
    ecg = ECG("fiducial", matcher=Informative(Classifier(svm()), keep))
    return Authenticator([ecg], far=far, window=window)
