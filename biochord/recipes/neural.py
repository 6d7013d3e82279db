"""The neural systems of "Review on EEG-Based Authentication Technology", at a small size.

The papers classify the people that they trained on. Here each network is an encoder that learns
from half of the background, so that it verifies people whom it never saw.
"""

from biochord.authenticator import Authenticator
from biochord.matching import Encoded
from biochord.modalities.eeg import EEG
from biochord.modalities.eeg.extractors import Connectivity, Segments
from biochord.modalities.eeg.steps import BandPass
from biochord.networks import LSTM, GraphNetwork, Network, PooledCNN


def _raw(network: Network, far: float, window: float) -> Authenticator:
    eeg = EEG(prepare=BandPass(1, 45), features=Segments(1), matcher=Encoded(network))
    return Authenticator([eeg], far=far, window=window)


def cnn(*, far: float, window: float = 10, steps: int = 400) -> Authenticator:
    """A CNN on seconds of the signal itself, trained by softmax (Mao et al.).

    Published: accuracy 97%; 100 people driving.
    """
    return _raw(PooledCNN("softmax", steps=steps), far, window)


def siamese(*, far: float, window: float = 10, steps: int = 400) -> Authenticator:
    """That CNN, trained on pairs by the contrastive loss (Maiorana).

    The source gives no error rate.
    """
    return _raw(PooledCNN("contrastive", steps=steps), far, window)


def lstm(*, far: float, window: float = 10, steps: int = 400) -> Authenticator:
    """A convolution and an LSTM on seconds of the signal, trained by softmax (Sun et al.).

    Published: accuracy 99.58%; 109 people.
    """
    return _raw(LSTM("softmax", steps=steps), far, window)


def graph(*, far: float, window: float = 10, steps: int = 400) -> Authenticator:
    """A graph network on the PLV in the beta and gamma bands, trained by softmax (Wang et al.).

    Published: accuracy 99.98%; 109 people.
    """
    network = GraphNetwork("softmax", width=16, steps=steps)
    eeg = EEG(features=Connectivity([(13, 30), (30, 45)]), matcher=Encoded(network))
    return Authenticator([eeg], far=far, window=window)
