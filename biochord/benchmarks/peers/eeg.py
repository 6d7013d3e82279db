"""The usual EEG methods: AR and band power under a model per person, and gamma PLV by distance."""

from biochord.matching import Classifier
from biochord.modalities.base import Modality
from biochord.modalities.eeg import EEG
from biochord.modalities.eeg.measures import AR, GAMMA, BandPower
from biochord.modalities.eeg.pieces import Frames
from biochord.modalities.eeg.steps import BandPass
from biochord.recipes.estimators import forest, svm
from biochord.recipes.ongoing import coupling

_ROWS = Frames([AR(1), BandPower()], 1)

PEERS: dict[str, Modality] = {
    "AR and band power, SVM": EEG(
        prepare=BandPass(1, 50), features=_ROWS, matcher=Classifier(svm())
    ),
    "AR and band power, forest": EEG(
        prepare=BandPass(1, 50), features=_ROWS, matcher=Classifier(forest())
    ),
    "gamma PLV, Euclidean": coupling("plv", GAMMA),
}
