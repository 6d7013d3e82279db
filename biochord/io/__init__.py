"""File readers: `read` turns what a device wrote into a sample.

`docs/files.md` lists the formats, the options that each needs, and the limits.

Channels are sorted into modalities by label. EEG gets standard names (`EEG FP1-REF` and `Fp1.` are
`Fp1`). Gait gets `acc_x`, `acc_y` and `acc_z`, and `gyro_x` to `gyro_z` in rad/s if the gyroscope's
unit is known. A channel named after a plug-in modality, such as `PPG left`, is that modality. Of
several sets of axes, the one that includes gravity is taken. Markers and annotations are in
`Signal.events`, and gaps are NaN. `Signal.start` counts seconds from the start of the file.

These are left out, unless `channels` names them:

- by label: clocks, counters, status and quality columns, band powers, heart rates, auxiliary
  inputs, the ear reference `A2-A1`, and unknown labels beside known ones;
- by their values, where no label says: columns that only rise or are held between updates, and
  constant ones unless most others are live. If such a column stands among several unnamed signals,
  those may be different sensors', and the error asks for `channels`.

Paths must be local, and a header can name only files in its own folder; `companions` lists them.
"""

from biochord.io.formats import FORMATS, Format, Source, register_format
from biochord.io.keys import keystrokes_from_events
from biochord.io.limits import memory_budget
from biochord.io.mne_files import as_sample
from biochord.io.reading import companions, read, read_all
from biochord.io.traces import trace_from_points

__all__ = [
    "FORMATS",
    "Format",
    "Source",
    "as_sample",
    "companions",
    "keystrokes_from_events",
    "memory_budget",
    "read",
    "read_all",
    "register_format",
    "trace_from_points",
]
