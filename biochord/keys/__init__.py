"""Keys bound to a person: lock with one sample and a second secret, unlock with a later one."""

from biochord.errors import UnlockError
from biochord.keys.base import KeyScheme, Locked
from biochord.keys.binding import FuzzyCommitment, FuzzyVault
from biochord.keys.combining import KeyCombining
from biochord.keys.envelope import NO_SECRET
from biochord.keys.generation import FuzzyExtractor, Quantisation
from biochord.keys.measuring import Measurement, measure

load = KeyScheme.load

__all__ = [
    "NO_SECRET",
    "FuzzyCommitment",
    "FuzzyExtractor",
    "FuzzyVault",
    "KeyCombining",
    "KeyScheme",
    "Locked",
    "Measurement",
    "Quantisation",
    "UnlockError",
    "load",
    "measure",
]
