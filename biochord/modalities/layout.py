"""The channels, rate and unit in which a modality expects its signals."""

from collections.abc import Sequence
from statistics import mode
from typing import Self

from biochord.component import Component
from biochord.errors import UnusableError
from biochord.signals import Signal
from biochord.units import quantity


class Layout(Component):
    """Remembers how most of some signals are laid out, and brings others to that."""

    def fit(self, signals: Sequence[Signal]) -> Self:
        """Take the most common channels, rate and unit."""
        self.channels_ = list(mode(tuple(signal.channels) for signal in signals))
        self.rate_ = mode(signal.rate for signal in signals)
        self.unit_ = mode(signal.unit for signal in signals)
        return self

    def pick(self, signal: Signal) -> Signal:
        """The known channels in the known order."""
        return pick_channels(signal, self.channels_)

    def conform(self, signal: Signal) -> Signal:
        """The signal with the known channels, rate and unit."""
        picked = self.pick(signal).resample(self.rate_)
        return picked if self.unit_ is None else picked.to_unit(self.unit_)


def pick_channels(signal: Signal, names: Sequence[str]) -> Signal:
    """These channels in this order. One channel alone may have any name."""
    return signal if len(signal.channels) == len(names) == 1 else signal.pick(names)


def in_fitted_unit(signal: Signal, unit: str | None, sensor: str) -> Signal:
    """The signal in the background's unit. Voltages are converted; any other must be the same."""
    if signal.unit == unit:
        return signal
    if not quantity(unit) == quantity(signal.unit) == "voltage":
        raise UnusableError(
            f"The {sensor}'s unit is {signal.unit or 'unknown'}, but the system was fitted on "
            f"{unit or 'recordings without a unit'}; give the same with unit=."
        )
    return signal.to_unit(str(unit))
