"""The networks' layers, losses and training loop. Only `Network.fit` loads PyTorch, by this."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from torch.nn import functional

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.matching.onnx import TORCH_LOCK, export

_CLIP = 5.0  # Inputs are clipped at this many standard deviations, so one artefact cannot dominate.
_ANGLE, _SCALE = 0.2, 16.0  # The angular margin in radians, and the logits' scale, as is usual.
_CONTRASTIVE_MARGIN, _TRIPLET_MARGIN = 1.2, 0.3  # Distances between unit vectors.
_PAIRS = 32  # Pairs of one person's rows in a batch.
_PEAK_RATE, _DECAY = 3e-3, 0.05  # AdamW's highest learning rate, and its weight decay.


class Embedder(nn.Module):
    """Standardises rows x channels x positions, and maps what a body gives to unit vectors."""

    def __init__(self, body: nn.Module, rows: Array, dimensions: int) -> None:
        super().__init__()
        spread = torch.tensor(rows.std(axis=0))
        self.mean = nn.Buffer(torch.tensor(rows.mean(axis=0)))
        self.gain = nn.Buffer(torch.where(spread > 1e-5 * self.mean.abs(), 1 / spread, 0))
        self.body = body
        size = body.eval()(torch.zeros(1, *rows.shape[1:])).shape[1]
        self.head = nn.Sequential(nn.Linear(size, dimensions), nn.BatchNorm1d(dimensions))

    def forward(self, rows: Tensor) -> Tensor:
        scaled = ((rows - self.mean) * self.gain).clamp(-_CLIP, _CLIP)
        return functional.normalize(self.head(self.body(scaled)))


def convolutions(channels: int, width: int, *, pooled: bool) -> nn.Module:
    """Three layers that each halve the positions."""
    layers = [_convolution(channels, width, 2), *(_convolution(width, width, 2) for _ in range(2))]
    return nn.Sequential(*layers, *[nn.AdaptiveAvgPool1d(1)] * pooled, nn.Flatten())


def _convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, 7, stride, padding=3), nn.BatchNorm1d(outputs), nn.ReLU()
    )


class Recurrent(nn.Module):
    """The mean state of an LSTM that reads a convolution of every fourth position."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.front = _convolution(channels, width, 4)
        self.lstm = nn.LSTM(width, 2 * width)

    def forward(self, rows: Tensor) -> Tensor:
        states: Tensor = self.lstm(self.front(rows).permute(2, 0, 1))[0]
        return states.mean(dim=0)


class Graph(nn.Module):
    """Each layer adds to a node's own features the mean of its neighbours', by their coupling."""

    def __init__(self, nodes: int, features: int, width: int) -> None:
        super().__init__()
        self.nodes, self.bands = nodes, features // nodes
        self.layers = nn.ModuleList([nn.Linear(2 * size, width) for size in (features, width)])

    def forward(self, rows: Tensor) -> Tensor:
        # The couplings arrive standardised, so an edge is strong where this person's is unusual.
        edges = rows.reshape(-1, self.nodes, self.bands, self.nodes).mean(dim=2).softmax(dim=2)
        for layer in self.layers:
            rows = layer(torch.cat([rows, edges @ rows], dim=2)).relu()
        return rows.flatten(1)


class Loss(nn.Module):
    """One of the four losses, on unit vectors whose rows i and i + half are one person's."""

    def __init__(self, name: str, people: int, dimensions: int) -> None:
        super().__init__()
        self.name = name
        self.classes = nn.Linear(dimensions, people)

    def forward(self, vectors: Tensor, people: Tensor) -> Tensor:
        if self.name == "softmax":
            return functional.cross_entropy(self.classes(_SCALE * vectors), people)
        if self.name == "angular":
            cosines = vectors @ functional.normalize(self.classes.weight).T
            margins = _ANGLE * functional.one_hot(people, cosines.shape[1])
            angles = (cosines.clamp(-0.9999, 0.9999).acos() + margins).clamp(max=torch.pi)
            return functional.cross_entropy(_SCALE * angles.cos(), people)
        first, second = vectors.chunk(2)
        distances = (2 - 2 * first @ second.T).clamp(min=1e-6).sqrt()
        owners = people.chunk(2)[0]
        own, strangers = distances.diagonal(), owners[:, None] != owners
        if self.name == "triplet":
            return (own[:, None] - distances + _TRIPLET_MARGIN).relu()[strangers].mean()
        too_near = (_CONTRASTIVE_MARGIN - distances[strangers]).relu()
        return own.square().mean() + too_near.square().mean()


def train(network: Any, rows: Array, people: Array, sessions: Array) -> Array:
    """The bytes of the trained network as ONNX.

    Args:
        network: The `Network`, whose settings and `body` are used.
        rows: Rows x channels x positions.
        people: Each row's person, numbered from 0, and `sessions` a number for its session.
    """
    if not people.any():
        raise InputError("A network needs two or more people to learn from.")
    with TORCH_LOCK, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(network.seed)
        embedder = Embedder(network.body(*rows.shape[1:]), rows, network.dimensions)
        loss = Loss(network.loss, int(people.max()) + 1, network.dimensions)
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    whole = torch.nn.ModuleList([embedder, loss]).to(device).train()
    optimiser = torch.optim.AdamW(whole.parameters(), weight_decay=_DECAY)
    batches = pairs(people, sessions, np.random.default_rng(network.seed))
    shown = sys.stderr.isatty() if network.progress is None else network.progress
    steps = track(
        range(network.steps),
        f"Training the {type(network).__name__}",
        console=Console(stderr=True),
        transient=True,
        disable=not shown,
    )
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for step, batch in zip(steps, batches, strict=False):
            # The learning rate rises for a tenth of the steps, and then falls to zero.
            done = (step + 0.5) / network.steps
            optimiser.param_groups[0]["lr"] = _PEAK_RATE * min(10 * done, 1 - done)
            inputs, owners = (torch.tensor(part[batch], device=device) for part in (rows, people))
            optimiser.zero_grad()
            loss(embedder(inputs), owners).backward()
            optimiser.step()
    return export(embedder, rows[:2])


def pairs(people: Array, sessions: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Endless batches of row numbers, in which i and i + half are of one person.

    The two come from different sessions where there are any, which teaches what changes by the day.
    """
    own = [np.flatnonzero(people == person) for person in range(people.max() + 1)]
    while True:
        batch = []
        for person in np.resize(rng.permutation(len(own)), _PAIRS):
            first = rng.choice(own[person])
            later = own[person][sessions[own[person]] != sessions[first]]
            batch.append((first, rng.choice(later if len(later) else own[person])))
        yield np.ravel(batch, order="F")
