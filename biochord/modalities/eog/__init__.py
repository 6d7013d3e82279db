"""EOG: how a person blinks and moves their eyes, from EOG electrodes or an EEG headset."""

from biochord.modalities.eog.modality import EOG

__all__ = ["EOG"]
