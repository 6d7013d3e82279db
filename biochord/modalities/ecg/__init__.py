"""Recognition by the shape of the heartbeat."""

from biochord.modalities.ecg.modality import ECG
from biochord.modalities.ecg.waves import FIDUCIAL_NAMES

__all__ = ["ECG", "FIDUCIAL_NAMES"]
