"""Finding heartbeats, aligning them with each other, and turning them upright."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from statistics import median

import numpy as np
from scipy.ndimage import uniform_filter1d

from biochord.arrays import Array, mean_of, median_rows, unit_length
from biochord.modalities.ecg.traces import RATE, Trace, runs_at, sample_at

CYCLE = np.arange(-50, 100)
"""A cardiocycle's offsets: from 0.2 s before the R peak to 0.4 s after it."""

T_SHARE = 0.62
"""T ends before this share of the beat interval, and the next P begins after it."""

# Parts of a cardiocycle.
_P, _BEFORE_QRS, _QRS, _T = slice(0, 33), slice(20, 40), slice(30, 70), slice(75, 140)
_QRS_REACH = 20  # Samples on each side of a peak that are matched in aligning it.
_MOST_SHIFT = 20  # Samples by which aligning may move a peak.
# Indices that put the model QRS in each column at another shift, and an appended zero around it.
_SHIFTED = (
    np.arange(2 * (_QRS_REACH + _MOST_SHIFT) + 1)[:, None] - np.arange(2 * _MOST_SHIFT + 1)
).clip(-1, 2 * _QRS_REACH + 1)
_R_TO_DOWNSTROKE = 3  # Samples from the R peak to the middle of its fall.
_LEAN_SAMPLES = 375  # Pieces of 1.5 s, each with a beat, vote on the polarity.
_FAINT = 0.2  # A peak under this share of the median QRS height is no beat.
# Beats farther from the median beat than this many times the usual squared distance are odd.
_ODD = 2.5

REFRACTORY = round(0.3 * RATE)
"""No peak lies within this many samples of the one before, or of the lead's start."""

_QRS_SAMPLES, _SURROUNDING_SAMPLES = round(0.1 * RATE), round(0.75 * RATE)
_STEEP = 1.5  # A QRS complex is this many times as steep as its surroundings.
_BRIEF = 0.4  # A steep stretch under this share of their mean length is noise.


@dataclass(frozen=True)
class Beats:
    """The beats of a recording, in time order.

    Attributes:
        trace: All stretches, joined end to end.
        anchors: Each beat's position in `trace`, in fractional samples: 12 ms before the middle
            of the stroke from R down to S, which stays put when R and S change in height.
        times: The same in seconds into the recording.
        whole: Whether each beat's cardiocycle lies inside its stretch.
        intervals: The seconds from one beat to the next, never across a gap.
        directions: For each lead as recorded, above 0 if its waves point up; 1 is clear.
        sign: The factor that turns the first lead upright. All leads get it.
    """

    trace: Trace
    anchors: Array
    times: Array
    whole: Array
    intervals: Array
    directions: Array
    sign: int

    @cached_property
    def interval(self) -> float:
        """The median of `intervals`."""
        return float(median(self.intervals.tolist()))

    def cut(self, band: Array, offsets: Array = CYCLE) -> Array:
        """Leads x beats x offsets from a band of `trace`: upright, with each mean removed.

        Whole offsets must follow one another.
        """
        if offsets.dtype.kind == "i":
            cycles = runs_at(band, self.anchors + offsets[0], len(offsets))
        else:
            cycles = sample_at(band, self.anchors[:, None] + offsets)
        cycles -= mean_of(cycles, -1)[..., None]
        return cycles if self.sign > 0 else -cycles

    def mirrored(self) -> "Beats":
        """The same beats taken the other way up, with the anchors that they then have."""
        shift = _downstroke(-median_rows(self.cut(self.trace.plain[:1])[0]))
        anchors, times = self.anchors + shift, self.times + shift / RATE
        return replace(self, anchors=anchors, times=times, sign=-self.sign)

    def only(self, kept: Array) -> "Beats":
        """The same recording with fewer beats."""
        chosen = self.anchors[kept], self.times[kept], self.whole[kept]
        return Beats(self.trace, *chosen, self.intervals, self.directions, self.sign)


def find_beats(traces: Sequence[Trace]) -> Beats | None:
    """The beats in the first lead, or None if there is none.

    Reversing the electrodes changes only the sign of `directions`.
    """
    found = [_detect(trace) for trace in traces]
    if not sum(map(len, found)):
        return None
    stretch = np.repeat(np.arange(len(traces)), [len(peaks) for peaks in found])
    shifts = np.cumsum([0, *(trace.plain.shape[1] for trace in traces)])[stretch]
    joined = Trace.join(traces)
    aligned = _align(joined.sharp[0], np.concatenate(found) + shifts)

    cycle = median_rows(runs_at(joined.plain, aligned + CYCLE[0], len(CYCLE)))
    directions = np.array([_direction(lead) for lead in cycle])
    sign = -1 if directions[0] < 0 else 1
    anchor = _downstroke(sign * cycle[0])
    own = aligned + anchor - shifts
    places = np.array([(trace.span.start, trace.span.stop, trace.origin) for trace in traces])
    first, last, origin = places[stretch].T
    return Beats(
        trace=joined,
        anchors=aligned + anchor,
        times=origin + own / RATE,
        whole=(own + CYCLE[0] >= first) & (own + CYCLE[-1] < last),
        intervals=(own[1:] - own[:-1])[stretch[1:] == stretch[:-1]] / RATE,
        directions=directions,
        sign=sign,
    )


def typical(cycles: Array) -> Array:
    """Which of the cycles (leads x beats x samples) are not odd. At least half are kept."""
    distances = ((cycles - median_rows(cycles)[:, None]) ** 2).sum(axis=(0, 2))
    kept: Array = distances <= _ODD * np.sort(distances)[len(distances) // 2]
    return kept


def above_chord(wave: Array) -> Array:
    """A wave less the straight line between its ends."""
    lifted: Array = wave - wave[0] - (wave[-1] - wave[0]) / (len(wave) - 1) * np.arange(len(wave))
    return lifted


def _detect(trace: Trace) -> Array:
    # The detector takes maxima, so it gets the lead with its larger deflections up.
    sharp = trace.sharp[0, trace.span]
    pieces = sharp[: len(sharp) // _LEAN_SAMPLES * _LEAN_SAMPLES].reshape(-1, _LEAN_SAMPLES)
    leans = pieces.max(axis=1) + pieces.min(axis=1)
    sign = -1 if (np.sign(leans).sum() or leans.sum()) < 0 else 1
    # It skips its first samples, so it starts in the padding.
    first = trace.span.start - REFRACTORY
    lead = sign * trace.cleaned[0, first : trace.span.stop].astype(np.float64)
    peaks = first + r_peaks(lead)
    # Its threshold is local, so in a long pause or at an edge it takes a P wave for a beat.
    around = trace.sharp[0].take(peaks + np.arange(-10, 11)[:, None])
    heights = around.max(axis=0) - around.min(axis=0)
    clear: Array = peaks[heights >= _FAINT * median(heights.tolist() or [0])]
    return clear


def _align(lead: Array, peaks: Array) -> Array:
    """Move each peak to where its QRS best matches the median QRS, to a fraction of a sample."""
    reach = _QRS_REACH + _MOST_SHIFT
    around = lead[peaks[:, None] + np.arange(-reach, reach + 1)]
    model = median_rows(unit_length(around[:, _MOST_SHIFT:-_MOST_SHIFT]))
    match = around @ np.append(model, np.float32(0))[_SHIFTED]
    best = 1 + match[:, 1:-1].argmax(axis=1)
    left, top, right = match[np.arange(len(best)), best + np.array([[-1], [0], [1]])]
    bend = left - 2 * top + right
    vertex = np.divide(left - right, 2 * bend, out=np.zeros_like(bend), where=bend < 0)
    aligned: Array = peaks + best - _MOST_SHIFT + vertex.clip(-0.5, 0.5)
    return aligned


def _direction(cycle: Array) -> float:
    """A vote of four signs of an upright lead, since a deep S wave alone misleads any one.

    The QRS complex, T and P point up, and the steepest stroke goes down.
    """
    qrs = cycle[_QRS] - mean_of(cycle[_BEFORE_QRS])
    waves = _lean(above_chord(cycle[_T])) + 0.7 * _lean(above_chord(cycle[_P]))
    return _lean(qrs) - _lean(qrs[1:] - qrs[:-1]) + waves


def _lean(wave: Array) -> float:
    """From -1 for a wave wholly below zero to 1 for one wholly above."""
    high, low = max(float(wave.max()), 0), min(float(wave.min()), 0)
    return (high + low) / (high - low or 1)


def _downstroke(cycle: Array) -> float:
    """The anchor's offset in an upright cycle."""
    fall = np.zeros(len(cycle))
    fall[1:-1] = np.maximum(cycle[:-2] - cycle[2:], 0)
    steepest = _QRS.start + int(fall[_QRS].argmax())
    near = slice(steepest - 8, steepest + 9)
    weights = fall[near] ** 2 + 1e-300
    return float(weights @ CYCLE[near] / weights.sum()) - _R_TO_DOWNSTROKE


def r_peaks(lead: Array) -> Array:
    """The positions (beats,) of the R peaks in a cleaned, upright lead (samples,) at `RATE`."""
    before, after = _summits(lead)
    starts, stops = _complexes(lead).T
    spans = np.array([starts, stops, before.searchsorted(starts), after.searchsorted(stops)])
    peaks, summits = [0], ((before + after) // 2).tolist()
    for start, stop, first, last in spans.T.tolist():
        tops = summits[first:last]
        if len(tops) > 1:
            wave = lead[start:stop].tolist()
            tops = [max(tops, key=lambda top: _prominence(wave, top - start))]
        if tops and tops[0] - peaks[-1] > REFRACTORY:
            peaks.append(tops[0])
    return np.array(peaks[1:], dtype=np.intp)


def _complexes(lead: Array) -> Array:
    """Complexes x (start, stop). One that an end of the lead cuts off is left out."""
    slope = uniform_filter1d(np.abs(np.gradient(lead)), _QRS_SAMPLES, mode="nearest")
    steep = slope > _STEEP * uniform_filter1d(slope, _SURROUNDING_SAMPLES, mode="nearest")
    edges = np.flatnonzero(steep[1:] != steep[:-1])[int(steep[0]) :]
    spans = edges[: len(edges) // 2 * 2].reshape(-1, 2)
    lengths = spans[:, 1] - spans[:, 0]
    return spans[lengths >= _BRIEF * mean_of(lengths)] if len(spans) else spans


def _summits(lead: Array) -> tuple[Array, Array]:
    """The lower samples just before and just after each local maximum, whose top may be flat."""
    moves = np.flatnonzero(lead[1:] != lead[:-1])
    rises = (lead[1:] > lead[:-1])[moves]
    turns = np.flatnonzero(rises[:-1] & ~rises[1:])
    return moves[turns], moves[turns + 1] + 1


def _prominence(wave: list[float], top: int) -> float:
    """How far one must descend from a maximum to reach higher ground, or an end of the wave."""
    height = wave[top]
    return height - max(min(takewhile(height.__ge__, side)) for side in (wave[top::-1], wave[top:]))
