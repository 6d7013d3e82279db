"""The networks' settings, and the way from a modality's features through them."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np

from biochord.arrays import Array
from biochord.component import Count, Range
from biochord.errors import InputError, needs_extra
from biochord.matching.base import Encoder, Ids, Samples, Values, as_rows
from biochord.matching.onnx import Onnx
from biochord.matching.rows import evenly

Loss = Literal["softmax", "contrastive", "triplet", "angular"]

_MOST_VALUES = 100_000_000  # 400 MB of training rows.


@dataclass(eq=False, repr=False)
class Network(Encoder):
    """A network that maps each row of a window to a unit vector; the window is their mean.

    Blocks of one shape, such as ECG leads or `Segments`, are its channels. Any other features are
    one channel. Each batch holds pairs of a person's rows, from two sessions if they have two.

    Args:
        loss: "softmax" classifies the training people. "angular" does so with an additive angular
            margin (Deng et al. 2019). "contrastive" (Hadsell et al. 2006) and "triplet" (Schroff
            et al. 2015) are Siamese: they compare rows with each other.
        width: Filters or units in a layer.
        dimensions: Of the vector.
        steps: Batches to train on.
        seed: The same seed, rows and machine give the same network.
        progress: Whether to show a bar; by default only in a terminal.

    Attributes:
        onnx_: The trained network, from rows x channels x positions to rows x dimensions.
    """

    loss: Loss = "angular"
    _: KW_ONLY
    width: Count = 32
    dimensions: Annotated[int, Range(2, whole=True)] = 64
    steps: Count = 400
    seed: Annotated[int, Range(0, whole=True)] = 0
    progress: bool | None = None

    @abstractmethod
    def body(self, channels: int, positions: int) -> Any:
        """A new `torch.nn.Module` from rows x channels x positions to rows x any size."""

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        with needs_extra(f"Training a {type(self).__name__}", "train"):
            import onnx  # noqa: F401 - to fail before the training, and not after.

            from biochord.networks.training import train
        blocks = [as_channels(sample) for sample in samples]
        if len(shapes := {block.shape[1:] for block in blocks}) > 1:
            raise InputError(f"A network needs rows of one shape, got {sorted(shapes)[:4]}.")
        most = max(_MOST_VALUES // (len(blocks) * blocks[0][0].size), 1)
        blocks = [block[evenly(range(len(block)), most)] for block in blocks]
        counts = [len(block) for block in blocks]
        owners, visits = (
            np.unique(names, return_inverse=True)[1].repeat(counts)
            for names in (people, people if sessions is None else sessions)
        )
        self.onnx_ = Onnx(train(self, np.concatenate(blocks), owners, visits))
        return self

    def encode(self, samples: Samples) -> Array:
        return np.array([self.onnx_.run(as_channels(sample)).mean(axis=0) for sample in samples])


class CNN(Network):
    """Three convolutions along each row. It keeps where things are, as in a beat or a spectrum."""

    def body(self, channels: int, positions: int) -> Any:
        from biochord.networks.training import convolutions

        return convolutions(channels, self.width, pooled=False)


class PooledCNN(Network):
    """The same convolutions, averaged over time: for stretches that start anywhere, as raw EEG."""

    def body(self, channels: int, positions: int) -> Any:
        from biochord.networks.training import convolutions

        return convolutions(channels, self.width, pooled=True)


class LSTM(Network):
    """A convolution, then an LSTM along each row, whose states are averaged."""

    def body(self, channels: int, positions: int) -> Any:
        from biochord.networks.training import Recurrent

        return Recurrent(channels, self.width)


class GraphNetwork(Network):
    """Two graph convolutions (Kipf and Welling 2017) on the EEG's `Connectivity`.

    Channels are the nodes. Their couplings are both their features and the edges' weights.
    """

    def body(self, channels: int, positions: int) -> Any:
        from biochord.networks.training import Graph

        if channels < 2 or positions % channels:
            raise InputError("A GraphNetwork needs EEG(features=Connectivity()) of 2+ channels.")
        return Graph(channels, positions, self.width)


def as_channels(values: Values) -> Array:
    """A window's features as rows x channels x positions, in float32."""
    blocks = [as_rows(block) for block in values.values()] if isinstance(values, Mapping) else []
    if len({block.shape for block in blocks}) != 1:
        blocks = [as_rows(values)]
    return np.stack(blocks, axis=1).astype(np.float32)
