"""Gait: how a person walks, from the motion sensors of a phone or wearable."""

from biochord.modalities.gait.modality import Gait

__all__ = ["Gait"]
