"""The ECG landmarks against cardiologists' marks in LUDB (Kalyakulina et al. 2020), on lead i."""

import warnings
from pathlib import Path
from typing import Any

import neurokit2 as nk
import numpy as np
import pandas as pd
import wfdb

from biochord.arrays import Array
from biochord.benchmarks.base import Figure, Result
from biochord.errors import InputError
from biochord.io import read
from biochord.modalities.ecg import ECG
from biochord.signals import Signal

# For each wave: its annotation symbol, the tolerance in seconds, and the least F1 allowed.
_WAVES = {"R": ("N", 0.075, 0.98), "P": ("p", 0.04, 0.86), "T": ("t", 0.04, 0.9)}
_PEER = "NeuroKit's prominence method"
_RESAMPLES = 1000


def run(data: Path, *, peers: bool = True) -> Result:
    """F1 of the R, P and T peaks. The scores table has the counts for each record and wave."""
    headers = sorted((data / "ludb").rglob("*.hea"))
    if not headers:
        raise InputError(f"There are no LUDB records in {data / 'ludb'}.")
    counts = []
    for header in headers:
        signal = read(header, "ecg", channels=["i"])["ecg"]
        notes = wfdb.rdann(str(header.with_suffix("")), "i")
        marks, symbols = notes.sample / signal.rate, np.array(notes.symbol)
        ours = ECG().landmarks(signal)
        methods = {"biochord": ours | {"R": ours["beats"]}}
        if peers:
            methods[_PEER] = _neurokit(signal)
        for method, found in methods.items():
            for wave, (symbol, tolerance, _) in _WAVES.items():
                # Beats at the edges have no marks.
                inside = found[wave][(found[wave] >= marks[0]) & (found[wave] <= marks[-1])]
                marked = marks[symbols == symbol]
                hits = count_hits(inside, marked, tolerance)
                counts.append((method, header.stem, wave, hits, len(inside), len(marked)))
    table = pd.DataFrame(counts, columns=["method", "record", "wave", "hits", "found", "marked"])
    figures = [_figure(table[table["wave"] == wave], wave) for wave in _WAVES]
    return Result(figures, table[table["method"] == "biochord"].drop(columns="method"))


def count_hits(found: Array, marked: Array, tolerance: float) -> int:
    """How many marks have a detection within the tolerance. Each detection serves one mark."""
    if not len(found):
        return 0
    errors = np.abs(marked[:, None] - found)
    return len(set(errors.argmin(axis=1)[errors.min(axis=1) <= tolerance + 1e-9]))


def _f1(counts: Array) -> Any:
    hits, found, marked = np.moveaxis(counts.sum(axis=-2), -1, 0)
    return 2 * hits / (found + marked)


def _figure(rows: pd.DataFrame, wave: str) -> Figure:
    counts = {
        name: own[["hits", "found", "marked"]].to_numpy() for name, own in rows.groupby("method")
    }
    ours = counts["biochord"]
    resampled = np.random.default_rng(0).choice(ours, (_RESAMPLES, len(ours)))
    low, high = np.quantile(_f1(resampled), [0.025, 0.975])
    _, tolerance, least = _WAVES[wave]
    return Figure(
        f"{wave} F1 within {1000 * tolerance:.0f} ms",
        float(_f1(ours)),
        (float(low), float(high)),
        least=least,
        peer=(_PEER, float(_f1(counts[_PEER]))) if _PEER in counts else None,
    )


def _neurokit(signal: Signal) -> dict[str, Array]:
    rate = round(signal.rate)
    cleaned = nk.ecg_clean(signal.data[0], rate)
    peaks = nk.ecg_findpeaks(cleaned, rate)["ECG_R_Peaks"]
    with warnings.catch_warnings(action="ignore"):
        waves = nk.ecg_delineate(cleaned, peaks, rate, method="prominence")[1]
    found = {"R": peaks, "P": waves["ECG_P_Peaks"], "T": waves["ECG_T_Peaks"]}
    return {wave: np.array(at, dtype=float) / rate for wave, at in found.items()}
