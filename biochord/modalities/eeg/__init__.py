"""EEG: spectra and coupling between channels, on any montage."""

from biochord.modalities.eeg.modality import EEG

__all__ = ["EEG"]
