"""Error-correcting codes from galois, on plain arrays of bytes."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.matching.tokens import random_bytes

# Helper data depends on these field polynomials, so they are not left to galois's defaults.
_POLYNOMIALS = {127: 0x83, 255: 0x11D}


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
