"""Key combining: ordinary verification and a secret, both required."""

import numpy as np

from biochord.arrays import Array
from biochord.keys.base import KeyScheme
from biochord.keys.embedding import Background

_VALUE = np.dtype("<f4")


class KeyCombining(KeyScheme):
    """The secret decrypts a template, and the key is released if the sample's cosine is enough.

    The key is not bound to the biometric: whoever has the secret and the helper data can skip
    the check. Use it where only trusted code sees the helper data, as on a server. The
    arguments are those of `KeyScheme`.

    Attributes:
        threshold_: The least cosine.
    """

    binds = True
    needs_secret = True

    def calibrate(self, background: Background) -> None:
        self.threshold_ = background.threshold(background.impostor)

    def sketch(self, vector: Array) -> tuple[bytes, bytes]:
        return vector.astype(_VALUE).tobytes(), b""

    def recover(self, sketch: bytes, vector: Array) -> bytes | None:
        return b"" if self._margin(sketch, vector) >= 0 else None

    def margins(self, sketch: bytes, enrolled: Array, probes: Array) -> Array:
        """The cosine less the threshold."""
        return np.array([self._margin(sketch, probe) for probe in probes])

    def rebuild(self, sketch: bytes, enrolled: Array) -> Array:
        return np.frombuffer(sketch, _VALUE)

    def _margin(self, sketch: bytes, vector: Array) -> float:
        return float(np.frombuffer(sketch, _VALUE) @ vector) - self.threshold_
