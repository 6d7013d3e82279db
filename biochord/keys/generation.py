"""Key generation: the key is derived from the person's own symbols and the second secret."""

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.keys.binding import CodeOffset
from biochord.keys.quantised import SymbolScheme
from biochord.modalities.plugins import ModalitySpec

_LEVELS = (2, 4, 8)
_SYMBOLS = 64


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

    def __init__(
        self,
        modalities: ModalitySpec,
        *,
        levels: int = 2,
        far: float | None = None,
        window: float | None = None,
    ) -> None:
        super().__init__(modalities, far=far, window=window)
        self.levels = levels

    def check(self) -> None:
        if not isinstance(self.levels, int | np.integer) or self.levels not in _LEVELS:
            raise InputError(f"levels must be one of {_LEVELS}, got {self.levels!r}.")

    @property
    def counts(self) -> tuple[int, ...]:
        return (_SYMBOLS // self.levels,) * self.levels

    @property
    def tolerance(self) -> int:
        return 0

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

    def material(self, codeword: Array, offset: Array) -> Array:
        enrolled: Array = codeword ^ offset
        return enrolled
