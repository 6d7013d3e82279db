"""What a sample holds, whether it passes the quality gates, and a plot of what was detected.

`biochord inspect` prints this. The gate runs with default settings on the first 300 s, and the plot
shows 15 s with the beats, blinks or steps that were found; choose another stretch with `--start`
and `--stop`. Neither shows what was typed. The exit status is 0 whenever the file could be read.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, UnusableError, printable
from biochord.features.strokes import is_trace
from biochord.modalities.base import Features
from biochord.modalities.plugins import make_modality
from biochord.signals import Keystrokes, Sample, Signal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GATED_SECONDS = 300
_PLOTTED_SECONDS = 15
_PLOTTED_CHANNELS = 8
_PLOTTED_PRESSES = 80
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


@dataclass(frozen=True)
class Finding:
    """One recording, with its gate's verdict and the times of what was detected in it."""

    modality: str
    recording: Any
    observation: Features | str
    landmarks: Mapping[str, Array] = field(default_factory=dict)

    @property
    def usable(self) -> bool:
        return isinstance(self.observation, Features)

    @property
    def verdict(self) -> str:
        """Passed with a quality from 0 to 1, or the reason why not."""
        if isinstance(self.observation, Features):
            return f"passed, quality {self.observation.quality:.2f}"
        return f"unusable. {self.observation}"

    def __str__(self) -> str:
        facts = _facts(self.recording)
        if self.landmarks:
            facts["detected"] = ", ".join(f"{len(at)} {k}" for k, at in self.landmarks.items())
        facts["gate"] = self.verdict
        if isinstance(self.recording, Signal) and self.recording.duration > _GATED_SECONDS:
            facts["checked"] = f"the first {_GATED_SECONDS} s; choose others with start and stop"
        lines = [f"  {key:<9} {printable(fact)}" for key, fact in facts.items()]
        return "\n".join([self.modality, *lines])


def inspect(sample: Sample) -> list[Finding]:
    """Run each recording through its modality's quality gate, with default settings.

    Examples:
        >>> (finding,) = inspect({"ecg": bc.Signal(np.zeros(5000), rate=500, unit="mV")})
        >>> finding.usable
        False
    """
    return [_examine(name, recording) for name, recording in sample.items()]


def plot(findings: list[Finding]) -> "Figure":
    """The start of each recording, with its landmarks. Keys are never shown."""
    from matplotlib.figure import Figure

    drawn = [one for one in findings if isinstance(one.recording, Signal | Keystrokes)]
    if not drawn:
        raise InputError("Only signals and keystrokes can be plotted.")
    rows = [min(len(getattr(one.recording, "channels", "")), _PLOTTED_CHANNELS) for one in drawn]
    heights = [2.6 + 0.3 * count for count in rows]
    figure = Figure(figsize=(11, sum(heights)), layout="constrained")
    axes = figure.subplots(len(drawn), squeeze=False, height_ratios=heights)
    for ax, finding in zip(axes.flat, drawn, strict=True):
        if is_trace(finding.recording) and "strokes" in finding.landmarks:
            ax.plot(*finding.recording.pick(["x", "y"]).data, ".-", color="#333333", markersize=3)
            ax.set(xlabel="x", ylabel="y", aspect="equal")
        elif isinstance(finding.recording, Signal):
            _draw_signal(ax, finding.recording, finding.landmarks)
        else:
            _draw_keystrokes(ax, finding.recording)
        title = printable(f"{finding.modality}: {finding.verdict}").replace("$", r"\$")
        ax.set_title(title, loc="left", fontsize=10, wrap=True)
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _examine(name: str, recording: Any) -> Finding:
    part = recording.crop(stop=_GATED_SECONDS) if isinstance(recording, Signal) else recording
    modality, landmarks = make_modality(name), {}
    try:
        observation = modality.configure([part]).observe(part)
    except (InputError, UnusableError) as error:
        return Finding(name, recording, str(error))
    with suppress(UnusableError):
        landmarks = modality.landmarks(part)
    return Finding(name, recording, observation, landmarks)


def _facts(recording: Any) -> dict[str, str]:
    if isinstance(recording, Keystrokes):
        lost = np.isnan(recording.release).sum()
        return {
            "presses": f"{len(recording)}" + (f", {lost} without a release" if lost else ""),
            "length": f"{recording.duration:.1f} s",
        }
    if not isinstance(recording, Signal):
        return {"kind": type(recording).__name__}
    missing = np.isnan(recording.data).any(axis=0).sum() / recording.rate
    return {
        "rate": f"{recording.rate:g} Hz",
        "unit": recording.unit or "unknown",
        "channels": f"{len(recording.channels)}: {', '.join(recording.channels)}",
        "length": f"{recording.duration:.1f} s"
        + (f", {missing:.3g} s of it in gaps" * bool(missing)),
    } | ({"events": str(len(recording.events))} if recording.events else {})


def _draw_signal(ax: "Axes", signal: Signal, landmarks: Mapping[str, Array]) -> None:
    # Begin where there is something to see: the first blink may come late.
    first = min((float(at[0]) for at in landmarks.values() if len(at)), default=0.0)
    begin = first - 2 if first > _PLOTTED_SECONDS - 2 else 0.0
    shown = signal.crop(begin, begin + _PLOTTED_SECONDS)
    data = np.ma.masked_invalid(shown.data[:_PLOTTED_CHANNELS])
    times = signal.start + begin + np.arange(data.shape[1]) / signal.rate
    several = len(data) > 1
    if several:
        data = data - data.mean(axis=1, keepdims=True)
        spacing = float(np.median(np.ma.ptp(data, axis=1).filled(0))) or 1.0
        offsets = -spacing * np.arange(len(data))
        data = data + offsets[:, None]
        ax.set_yticks(offsets, shown.channels[: len(data)], parse_math=False)
        ax.set_ylabel(f"{spacing:.3g} {signal.unit or ''} apart", parse_math=False)
    else:
        ax.set_ylabel(f"{shown.channels[0]} ({signal.unit or 'unit unknown'})", parse_math=False)
    ax.plot(times, data.T, color="#333333", linewidth=0.6)
    for number, (kind, at) in enumerate(landmarks.items()):
        inside = signal.start + at[(at >= begin) & (at < begin + shown.duration)]
        colour = _COLOURS[number % len(_COLOURS)]
        if several:
            whole = ax.get_xaxis_transform()
            ax.vlines(inside, 0, 1, transform=whole, color=colour, linewidth=0.8, label=kind)
        else:
            heights = np.interp(inside, times, data[0].filled(np.nan))
            ax.plot(inside, heights, "o", color=colour, markersize=3 if number else 5, label=kind)
    if landmarks:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    hidden = len(signal.channels) - len(data)
    ax.set_xlabel("Seconds" + (f" ({hidden} more channels are not shown)" if hidden else ""))
    ax.margins(x=0)


def _draw_keystrokes(ax: "Axes", typed: Keystrokes) -> None:
    press, release = typed.press[:_PLOTTED_PRESSES], typed.release[:_PLOTTED_PRESSES]
    holds = 1000 * (release - press)
    ax.bar(press, holds, release - press, align="edge", color=_COLOURS[1], alpha=0.6)
    ax.set(xlabel="Seconds (a bar runs from a press to its release)", ylabel="Hold (ms)")
