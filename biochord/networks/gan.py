"""A small generative adversarial network that learns one recording, and makes more of its kind."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import softplus

from biochord.arrays import Array
from biochord.matching.onnx import TORCH_LOCK

_TAPS, _HIDDEN, _FILTERS = 17, 16, 32  # A filter's samples; the two networks' hidden channels.
_BATCH, _LENGTH = 8, 128  # Stretches in a batch, and samples in each.
_RATES = 1e-3, 3e-3  # The learning rates of the generator and the discriminator.


class Generator(nn.Module):
    """From noise to a signal with as many channels: a filter, with a nonlinear branch beside it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.filter = nn.Conv1d(channels, channels, _TAPS, padding="same", bias=False)
        nn.init.dirac_(self.filter.weight)
        self.branch = nn.Sequential(
            nn.Conv1d(channels, _HIDDEN, 5, padding="same"),
            nn.LeakyReLU(0.2),
            nn.Conv1d(_HIDDEN, channels, 5, padding="same"),
        )

    def forward(self, noise: torch.Tensor) -> torch.Tensor:
        """Batch x channels x samples, in and out."""
        made: torch.Tensor = self.filter(noise) + self.branch(noise)
        return made


class Discriminator(nn.Module):
    """From a stretch to its log odds of being real, by the sizes of learned filters' outputs."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.filters = nn.Conv1d(channels, _FILTERS, _TAPS, stride=2, bias=False)
        self.judge = nn.Sequential(
            nn.Linear(2 * _FILTERS, _FILTERS), nn.LeakyReLU(0.2), nn.Linear(_FILTERS, 1)
        )

    def forward(self, stretches: torch.Tensor) -> torch.Tensor:
        """Batch x channels x samples to batch x 1."""
        filtered = self.filters(stretches)
        sizes = torch.cat([filtered.square().mean(2).sqrt(), filtered.abs().mean(2)], 1)
        odds: torch.Tensor = self.judge((sizes + 1e-3).log())
        return odds


def imitate(waves: Array, steps: int, rng: np.random.Generator) -> Array:
    """Train on channels x samples of about unit variance, and generate as many new samples."""
    (channels, count), real = waves.shape, torch.tensor(waves, dtype=torch.float32)
    stretches = real.unfold(1, min(_LENGTH, count), 1).transpose(0, 1)
    with TORCH_LOCK, torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(int(rng.integers(2**32)))
        generator, discriminator = players = Generator(channels), Discriminator(channels)
        making, judging = (
            torch.optim.Adam(player.parameters(), rate, betas=(0.5, 0.99))
            for player, rate in zip(players, _RATES, strict=True)
        )
        for step in range(steps):
            # A GAN oscillates at a fixed learning rate, so the generator's falls to zero.
            making.param_groups[0]["lr"] = _RATES[0] * min(2 - 2 * step / steps, 1)
            some = stretches[torch.randint(len(stretches), (_BATCH,))]
            made = generator(torch.randn_like(some))
            caught = softplus(-discriminator(some)) + softplus(discriminator(made.detach()))
            _descend(judging, caught)
            _descend(making, softplus(-discriminator(made)))
        forged: Array = generator(torch.randn(1, channels, count))[0].detach().double().numpy()
    return forged


def _descend(optimiser: torch.optim.Optimizer, losses: torch.Tensor) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(losses.mean())
    optimiser.step()
