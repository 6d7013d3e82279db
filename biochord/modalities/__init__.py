"""Modalities: one module or folder per sensor, all behind the contract in `base`."""

from biochord.modalities.base import Features, Modality

__all__ = ["Features", "Modality"]
