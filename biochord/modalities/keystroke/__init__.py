"""Keystroke dynamics, on a fixed text such as a password or on free text."""

from biochord.modalities.keystroke.fixed import FixedText
from biochord.modalities.keystroke.free import FreeText
from biochord.modalities.keystroke.modality import Keystroke

__all__ = ["FixedText", "FreeText", "Keystroke"]
