"""The estimators that several recipes train per person. Each weighs both classes equally."""

from functools import partial

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

svm = partial(SVC, class_weight="balanced")
forest = partial(RandomForestClassifier, class_weight="balanced")
# Shrunk, so that it takes more features than rows.
lda = partial(LinearDiscriminantAnalysis, solver="lsqr", shrinkage=0.1, priors=[0.5, 0.5])
