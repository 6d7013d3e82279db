"""The key schemes, and the error-correcting codes from galois that they use.

Binding wraps a random or given key under a codeword that the person's symbols hide. Generation
derives the key from those symbols. Combining asks for ordinary verification and a secret.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.keys.base import KeyScheme
from biochord.keys.embedding import Background
from biochord.keys.symbols import SymbolScheme
from biochord.matching.tokens import random_bytes

# Helper data depends on these field polynomials, so they are not left to galois's defaults.
_POLYNOMIALS = {127: 0x83, 255: 0x11D}
_GENUINE_POINTS = 32  # In a vault.
_SYMBOLS = 64  # From which `Quantisation` derives its key.
_VALUE = np.dtype("<f4")  # Of the template that `KeyCombining` keeps.


class Code(NamedTuple):
    """A binary BCH code or a Reed-Solomon code, with `length` symbols that carry `message`."""

    binary: bool
    length: int
    message: int
    distance: int

    def random_word(self) -> Array:
        """A uniformly random codeword."""
        return np.asarray(_built(self).encode(self.random_symbols(self.message)), np.uint8)

    def random_symbols(self, count: int) -> Array:
        """Uniformly random symbols."""
        largest = 1 if self.binary else self.length
        return np.frombuffer(random_bytes(count), np.uint8) & np.uint8(largest)

    def correct(self, word: Array, erased: Array | None = None) -> Array | None:
        """The codeword for which 2 errors + erasures < `distance`, if there is one."""
        found, errors = _built(self).decode(word, erasures=erased, output="codeword", errors=True)
        return np.asarray(found, np.uint8) if errors >= 0 else None


BCH = Code(binary=True, length=255, message=63, distance=61)
REED_SOLOMON = Code(binary=False, length=127, message=12, distance=116)


@cache
def _built(code: Code) -> Any:
    import galois

    # Compiling takes ten seconds in every process; one word in plain Python takes 0.3.
    field = galois.GF(
        code.length + 1,
        irreducible_poly=_POLYNOMIALS[code.length],
        primitive_element=2,
        verify=False,
        compile="python-calculate",
    )
    if code.binary:
        return galois.BCH(code.length, d=code.distance, extension_field=field)
    return galois.ReedSolomon(code.length, code.message, field=field)


class CodeOffset(SymbolScheme):
    """Keeps the enrolled bits xor a random word of BCH(255, 63), which corrects 30 errors.

    The key material is that word if the scheme `binds`, and else the enrolled bits.
    """

    counts = (BCH.length // 2 + 1, BCH.length // 2)
    tolerance = BCH.distance // 2

    def hide(self, symbols: Array) -> tuple[Array, Array]:
        codeword = BCH.random_word()
        return codeword ^ symbols, codeword if self.binds else symbols

    def reveal(self, kept: Array, symbols: Array) -> Array | None:
        codeword = BCH.correct(kept ^ symbols)
        return codeword if self.binds or codeword is None else codeword ^ kept


class FuzzyCommitment(CodeOffset):
    """The default scheme: commits to a BCH codeword, and wraps the key under it.

    After Juels and Wattenberg (1999). The arguments are those of `KeyScheme`.

    Examples:
        >>> people = bc.datasets.simulated(13, ["ecg"])
        >>> scheme = FuzzyCommitment("ecg").fit(people.subset(people.people[1:]))
        >>> first, _ = people.samples(people.people[0])
        >>> helper, key = scheme.lock(first, secret="a long passphrase")
        >>> scheme.unlock(helper, first, secret="a long passphrase") == key
        True
    """


class FuzzyVault(SymbolScheme):
    """Hides 32 points of a secret polynomial among 95 chaff points, and wraps the key under it.

    A sample names an unordered set: the 32 of 127 elements of GF(128) whose projections are
    largest. Reed-Solomon decoding finds the polynomial's 12 coefficients if at least 22 of them
    are genuine. After Juels and Sudan (2002). The arguments are those of `KeyScheme`.
    """

    counts = (REED_SOLOMON.length - _GENUINE_POINTS, _GENUINE_POINTS)
    # Each chaff point in the set also pushes a genuine one out: two wrong symbols.
    tolerance = _GENUINE_POINTS - REED_SOLOMON.message

    def hide(self, symbols: Array) -> tuple[Array, Array]:
        on_curve = REED_SOLOMON.random_word()
        chaff = on_curve.copy()
        while (hits := chaff == on_curve).any():
            chaff[hits] = REED_SOLOMON.random_symbols(int(hits.sum()))
        return np.where(symbols, on_curve, chaff), on_curve

    def reveal(self, kept: Array, symbols: Array) -> Array | None:
        return REED_SOLOMON.correct(kept * symbols, erased=symbols == 0)


@dataclass(eq=False, repr=False, kw_only=True)
class Quantisation(SymbolScheme):
    """Derives the key from 64 equiprobable symbols. With no code over them, all must be right.

    Args:
        modalities: As for `KeyScheme`, and so are `far` and `window`.
        levels: 2 for binary quantisation at the median, or 4 or 8.

    Examples:
        >>> people = bc.datasets.simulated(13, ["ecg"])
        >>> scheme = Quantisation("ecg", levels=4).fit(people.subset(people.people[1:]))
        >>> first, _ = people.samples(people.people[0])
        >>> helper, key = scheme.lock(first, secret="a long passphrase")
        >>> scheme.unlock(helper, first, secret="a long passphrase") == key
        True
    """

    binds = False
    tolerance = 0
    ranges = {"levels": (2, 4, 8)}

    levels: int = 2

    @property
    def counts(self) -> tuple[int, ...]:  # type: ignore[override]
        return (_SYMBOLS // int(self.levels),) * int(self.levels)

    def hide(self, symbols: Array) -> tuple[Array, Array]:
        return np.empty(0, np.uint8), symbols

    def reveal(self, kept: Array, symbols: Array) -> Array:
        return symbols


class FuzzyExtractor(CodeOffset):
    """Restores the enrolled bits w from a secure sketch, and derives the key from them by HKDF.

    The sketch is w xor a random BCH codeword (Dodis, Reyzin and Smith 2004). The arguments are
    those of `KeyScheme`.
    """

    binds = False


class KeyCombining(KeyScheme):
    """The secret decrypts a template, and the key is released if the sample's cosine is enough.

    The key is not bound to the biometric: whoever has the secret and the helper data can skip
    the check. Use it where only trusted code sees the helper data, as on a server. The
    arguments are those of `KeyScheme`.

    Attributes:
        threshold_: The least cosine.
    """

    needs_secret = True

    def calibrate(self, background: Background) -> None:
        self.threshold_ = background.threshold(background.impostor)

    def sketch(self, vector: Array) -> tuple[bytes, bytes]:
        return vector.astype(_VALUE).tobytes(), b""

    def recover(self, sketch: bytes, vector: Array) -> bytes | None:
        return b"" if self.margins(sketch, vector, vector[None])[0] >= 0 else None

    def margins(self, sketch: bytes, enrolled: Array, probes: Array) -> Array:
        """The cosine less the threshold."""
        template = np.frombuffer(sketch, _VALUE)
        return np.array([float(template @ probe) - self.threshold_ for probe in probes])

    def rebuild(self, sketch: bytes, enrolled: Array) -> Array:
        return np.frombuffer(sketch, _VALUE)
