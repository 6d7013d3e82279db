"""Key binding: a random or given key is wrapped under a codeword that the person's symbols hide."""

from abc import abstractmethod

import numpy as np

from biochord.arrays import Array
from biochord.keys.codes import BCH, REED_SOLOMON
from biochord.keys.quantised import SymbolScheme

_GENUINE_POINTS = 32


class CodeOffset(SymbolScheme):
    """Keeps the enrolled bits xor a random word of BCH(255, 63), which corrects 30 errors."""

    @property
    def counts(self) -> tuple[int, ...]:
        return (BCH.length // 2 + 1, BCH.length // 2)

    @property
    def tolerance(self) -> int:
        return BCH.distance // 2

    @abstractmethod
    def material(self, codeword: Array, offset: Array) -> Array:
        """What the key depends on."""

    def hide(self, symbols: Array) -> tuple[Array, Array]:
        codeword = BCH.random_word()
        return codeword ^ symbols, self.material(codeword, codeword ^ symbols)

    def reveal(self, kept: Array, symbols: Array) -> Array | None:
        codeword = BCH.correct(kept ^ symbols)
        return None if codeword is None else self.material(codeword, kept)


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

    binds = True

    def material(self, codeword: Array, offset: Array) -> Array:
        return codeword


class FuzzyVault(SymbolScheme):
    """Hides 32 points of a secret polynomial among 95 chaff points, and wraps the key under it.

    A sample names an unordered set: the 32 of 127 elements of GF(128) whose projections are
    largest. Reed-Solomon decoding finds the polynomial's 12 coefficients if at least 22 of them
    are genuine. After Juels and Sudan (2002). The arguments are those of `KeyScheme`.
    """

    binds = True

    @property
    def counts(self) -> tuple[int, ...]:
        return (REED_SOLOMON.length - _GENUINE_POINTS, _GENUINE_POINTS)

    @property
    def tolerance(self) -> int:
        # Each chaff point in the set also pushes a genuine one out: two wrong symbols.
        return _GENUINE_POINTS - REED_SOLOMON.message

    def hide(self, symbols: Array) -> tuple[Array, Array]:
        on_curve = REED_SOLOMON.random_word()
        chaff = on_curve.copy()
        while (hits := chaff == on_curve).any():
            chaff[hits] = REED_SOLOMON.random_symbols(int(hits.sum()))
        return np.where(symbols, on_curve, chaff), on_curve

    def reveal(self, kept: Array, symbols: Array) -> Array | None:
        return REED_SOLOMON.correct(kept * symbols, erased=symbols == 0)
