"""Keys bound to a person: lock with one sample and a second secret, unlock with a later one.

The schemes differ in what the key is:

- `FuzzyCommitment`, the default (binding): wrapped under a word of BCH(255, 63), which the person's
  bits mask.
- `FuzzyVault` (binding): wrapped under a polynomial, whose 32 points hide among 95 chaff points.
- `FuzzyExtractor` (generation): derived from the person's 255 bits, which the BCH code restores.
- `Quantisation(levels=2)`, or 4 or 8 (generation): derived from 64 equiprobable symbols, all of
  which must be right.
- `KeyCombining` (combining): released if the secret decrypts the template and the sample matches
  it.

The sign bits of two recordings differ in too many places for a BCH code alone. So `lock` backs each
symbol with a row of secret projections that lay near that symbol's level at enrolment, and `unlock`
sums each row before it quantises. The rows' length and strength set the cosine from which a key
comes back. `fit` chooses them from the cosines of background people whom the matcher had not seen,
as it would a threshold. That is why the schemes score so much alike.

A passphrase has at least 8 characters, and goes through Argon2id (64 MiB, three passes). The second
secret enters the key, and the helper data is encrypted and authenticated under it with AES-256-GCM.

`unlock` never returns a wrong key: a 256-bit check value is compared first, in constant time. It
raises an error for each of these:

- Another person, or the owner on a bad day, gives `UnlockError`: the sample does not match.
- The wrong secret gives `UnlockError`, and so does changed or truncated helper data. The two cannot
  be told apart.
- Helper data of another model, scheme or format gives an `UnlockError` that says so.
- Junk, a missing sensor, or features of another length give `UnusableError`, with what to do.

`load` refuses a model if a later release computes other features. The first use of a BCH or
Reed-Solomon scheme in a process takes a few seconds, to load `galois`.
"""

from biochord.errors import UnlockError
from biochord.keys.base import KeyScheme, Locked
from biochord.keys.envelope import NO_SECRET
from biochord.keys.measuring import Measurement, measure
from biochord.keys.schemes import (
    FuzzyCommitment,
    FuzzyExtractor,
    FuzzyVault,
    KeyCombining,
    Quantisation,
)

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
