from . import cohort as cohort
from . import manifest as manifest
from . import public as public
from . import scanning as scanning
from . import simulation as simulation
from .cohort import Cohort, Entry
from .public import (
    aalto_typing,
    bssr1,
    cmu_keystroke,
    ecg_id,
    eegmat,
    eegmmidb,
    heartprint,
    librispeech,
    ludb,
    motionsense,
    muse,
)
from .scanning import scan
from .score_files import read_scores
from .simulation import chimeric, simulated
from .tables import write_csv

__all__ = [
    "Cohort",
    "Entry",
    "aalto_typing",
    "bssr1",
    "chimeric",
    "cmu_keystroke",
    "ecg_id",
    "eegmat",
    "eegmmidb",
    "heartprint",
    "librispeech",
    "ludb",
    "motionsense",
    "muse",
    "read_scores",
    "scan",
    "simulated",
    "write_csv",
]
