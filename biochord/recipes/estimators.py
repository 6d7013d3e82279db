"""The estimators that several recipes train per person. Each weighs both classes equally."""

from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC


def svm() -> Any:
    """A support vector machine with a Gaussian kernel."""
    return SVC(class_weight="balanced")


def lda() -> Any:
    """Linear discriminant analysis, shrunk so that it takes more features than rows."""
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1, priors=[0.5, 0.5])


def forest() -> Any:
    """A random forest of 100 trees."""
    return RandomForestClassifier(class_weight="balanced")
