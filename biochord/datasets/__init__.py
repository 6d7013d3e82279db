"""Cohorts from manifests, from public data sets and simulated; and other systems' scores."""

from typing import TYPE_CHECKING

from biochord.datasets.cohort import Cohort, Entry
from biochord.lazy import lazy_attributes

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

if TYPE_CHECKING:
    from biochord.datasets.pairing import chimeric
    from biochord.datasets.public import (
        bssr1,
        ecg_id,
        eegmat,
        eegmmidb,
        heartprint,
        librispeech,
        ludb,
        motionsense,
        muse,
    )
    from biochord.datasets.scanning import scan
    from biochord.datasets.score_files import read_scores
    from biochord.datasets.simulation import simulated
    from biochord.datasets.tables import write_csv
    from biochord.datasets.typing_sets import aalto_typing, cmu_keystroke
else:
    __getattr__ = lazy_attributes(
        __name__,
        {
            "pairing": ["chimeric"],
            "public": [
                *("bssr1", "ecg_id", "eegmat", "eegmmidb", "heartprint"),
                *("librispeech", "ludb", "motionsense", "muse"),
            ],
            "scanning": ["scan"],
            "score_files": ["read_scores"],
            "simulation": ["simulated"],
            "tables": ["write_csv"],
            "typing_sets": ["aalto_typing", "cmu_keystroke"],
        },
    )


def __dir__() -> list[str]:
    return __all__
