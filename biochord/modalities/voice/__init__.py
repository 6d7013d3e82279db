"""Speaker verification, whatever is said."""

from biochord.modalities.voice.bands import WidestBand
from biochord.modalities.voice.modality import Voice

__all__ = ["Voice", "WidestBand"]
