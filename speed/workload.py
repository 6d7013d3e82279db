"""EEG and ECG files to time whole runs on: the real ones if they are there."""

import os
from pathlib import Path

import numpy as np

import biochord as bc


def manifest(scratch: Path) -> Path:
    """The manifest of eegmat in `BIOCHORD_DATA`, or of simulated files written to `scratch`."""
    real = Path(os.environ.get("BIOCHORD_DATA", scratch), "eegmat", "manifest.csv").expanduser()
    if real.exists():
        return real
    rows = ["person,session,attempt,path,modality,rate,unit"]
    for entry in bc.datasets.simulated(32, ["eeg", "ecg"], seconds=60):
        for name, signal in entry.load().items():
            file = f"{entry.person}-{entry.session}-{name}.csv"
            header = ",".join(signal.channels)
            np.savetxt(scratch / file, signal.data.T, "%.5g", ",", header=header, comments="")
            rows.append(
                f"{entry.person},{entry.session},1,{file},{name},{signal.rate},{signal.unit}"
            )
    (scratch / "manifest.csv").write_text("\n".join(rows))
    return scratch / "manifest.csv"
