"""Recognition by the shape of the heartbeat."""

from biochord.modalities.ecg.modality import ECG

__all__ = ["ECG"]
