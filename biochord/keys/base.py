"""The contract of a key scheme: `fit` once on background people, then `lock` and `unlock`."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any, ClassVar, NamedTuple, Self

from cryptography.hazmat.primitives.constant_time import bytes_eq
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from biochord import state
from biochord.arrays import Array
from biochord.authenticator import plain_samples
from biochord.component import System
from biochord.datasets.cohort import Cohort, as_cohort
from biochord.decision import Cause
from biochord.errors import InputError, NotFittedError, UnlockError, UnusableError
from biochord.keys import embedding
from biochord.keys.embedding import Background, split_conditions, vector_of
from biochord.keys.envelope import KEY_BYTES, NO_SECRET, Envelope, Secret
from biochord.matching.tokens import random_bytes
from biochord.modalities.plugins import ModalitySpec
from biochord.model_file import read_model, write_model
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.front_end import Windows, pool
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner

# The content of an envelope: the model's id, the check, a bound key if any, and the
# sketch, which starts with the conditions of the enrolment.
_MODEL, _CHECK, _WRAPPED = slice(0, 32), slice(32, 64), slice(64, 104)
_MISMATCH = "The sample does not match. If it is the owner's, record again."


class Locked(NamedTuple):
    """Helper data to keep, and the 256-bit key to use and forget."""

    helper: bytes
    key: bytes

    def __repr__(self) -> str:
        return f"Locked(helper=<{len(self.helper)} bytes>, key=<hidden>)"


@dataclass(eq=False, repr=False)
class KeyScheme(System, ABC):
    """A 256-bit key that comes back only with the same person's sample and a second secret.

    Args:
        modalities: One modality with features of fixed length, or several to fuse by feature.
        far: How often a stranger who has the second secret may get the key. None is 0.1%, or
            with 11 to 32 background people the lowest that they support.
        window: As for `Authenticator`.

    Attributes:
        far_: The FAR that the fitted scheme aims to stay below.
        model_: The front end, the matcher that embeds, and the known conditions.
        cut_: The cosine that strangers reach at that FAR.
    """

    binds: ClassVar[bool] = True
    """Whether the key is random or given, and bound; else it is derived from the biometric."""
    needs_secret: ClassVar[bool] = False

    modalities: ModalitySpec
    _: KW_ONLY
    far: float | None = None
    window: float | None = None

    def fit(
        self,
        people: Cohort,
        *,
        n_jobs: int | None = None,
        cache: str | PathLike[str] | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Learn the vectors, and how much error to forgive. The options are `Authenticator`'s.

        Helper data opens only with the very model that locked it, so `save` that.
        """
        embedding.settle_far(self.far, len(as_cohort(people).people))
        runner = Runner.of(n_jobs, cache, progress)
        planned = embedding.plan_front_end(self.modalities, self.window)
        front_end, extracted = extract(planned, people, runner, [people.people], lasting=True)
        return self.adopt(embedding.learn(Model(front_end), extracted, self.far, runner))

    def adopt(self, background: Background) -> Self:
        """The last step of `fit`, so that several schemes can share the earlier ones."""
        self.check_ranges()
        self.model_, self.far_ = background.model, background.far
        self.cut_ = background.threshold(background.impostor)
        self.calibrate(background)
        self.id_ = b""
        self.id_ = hashlib.sha256(state.dumps(self)).digest()
        return self

    def lock(self, *samples: Any, secret: Secret, key: bytes | None = None) -> Locked:
        """Make helper data and a key from one person's samples. Each call gives unrelated ones.

        Args:
            samples: One or more, as for `Authenticator.enroll`.
            secret: A passphrase, or a device key of at least 32 random bytes.
            key: 32 bytes to bind, instead of a random key. Key generation takes none.

        Raises:
            UnusableError: The samples failed a quality gate, or their conditions are unknown.
        """
        if key is not None and not self.binds:
            raise InputError(f"{type(self).__name__} derives its key. FuzzyCommitment binds yours.")
        if key is not None and (not isinstance(key, bytes) or len(key) != KEY_BYTES):
            raise InputError(f"key must be {KEY_BYTES} bytes.")
        if secret is NO_SECRET and self.needs_secret:
            raise InputError(f"{type(self).__name__} needs a passphrase or a device key.")
        envelope = Envelope.fresh(secret)
        kept, vector = self.enrolment(self._observe(samples))
        sketch, material = self.sketch(vector)
        return self.seal(envelope, kept + sketch, material, key)

    def unlock(self, helper: bytes, *samples: Any, secret: Secret) -> bytes:
        """The key that `lock` gave with this helper data, and never another.

        Raises:
            UnlockError: The person, the secret or the model is wrong, or the helper data changed.
            UnusableError: The samples failed a quality gate, or their conditions are unknown.
        """
        self._require_fitted()
        envelope, content = Envelope.open(helper, secret)
        if not bytes_eq(content[_MODEL], self.id_):
            raise UnlockError("Another model locked this helper data. Load the one that did.")
        windows, check = self._observe(samples), content[_CHECK]
        kept = content[(_WRAPPED if self.binds else _CHECK).stop :]
        try:
            material = self.recover(*self._checked(kept, windows))
            if material is not None and bytes_eq(envelope.derive("check", material), check):
                derived = envelope.derive("key", material)
                return aes_key_unwrap(derived, content[_WRAPPED]) if self.binds else derived
        except InputError:
            raise
        except (ValueError, IndexError, InvalidUnwrap):
            raise UnlockError("The helper data is damaged. Restore it.") from None
        raise UnlockError(_MISMATCH)

    def enrolment(self, windows: Windows) -> tuple[bytes, Array]:
        """The first step of `lock`: what is kept of the conditions, and the vector to sketch."""
        vector = vector_of(self.model_, windows, enrol=True)
        kept = embedding.conditions_kept(self.model_, windows)
        # A key that its own enrolment could not open, or a typical later sample, would be lost.
        self._checked(kept, windows)
        reference, _ = split_conditions(self.model_, kept)
        own = self.model_.compare([("", reference)], [windows], scored=False)
        if any(own.penalty.item() > known.gap_ for known in self.model_.conditions_.values()):
            raise UnusableError(own.advice.item(), Cause.CONDITIONS)
        return kept, vector

    def seal(
        self, envelope: Envelope, sketch: bytes, material: bytes, key: bytes | None = None
    ) -> Locked:
        """The last step of `lock`, from what `sketch` gave."""
        derived = envelope.derive("key", material)
        key = (key or random_bytes(KEY_BYTES)) if self.binds else derived
        wrapped = aes_key_wrap(derived, key) if self.binds else b""
        content = self.id_ + envelope.derive("check", material) + wrapped + sketch
        return Locked(envelope.seal(content), key)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the fitted model. It holds no key or secret, only what the background taught."""
        self._require_fitted()
        write_model(path, "key model", self, overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model that `save` wrote. No stored code is run."""
        return read_model(path, "key model", cls)

    @abstractmethod
    def calibrate(self, background: Background) -> None:
        """Settle how much error to forgive."""

    @abstractmethod
    def sketch(self, vector: Array) -> tuple[bytes, bytes]:
        """For an enrolled vector: what to keep, always equally long, and the key material."""

    @abstractmethod
    def recover(self, sketch: bytes, vector: Array) -> bytes | None:
        """The key material for a near vector. Otherwise None, or other bytes."""

    @abstractmethod
    def margins(self, sketch: bytes, enrolled: Array, probes: Array) -> Array:
        """For measuring: a score per probe, at least 0 exactly when `recover` would succeed."""

    @abstractmethod
    def rebuild(self, sketch: bytes, enrolled: Array) -> Array:
        """For measuring: the direction that the sketch and its key material give away."""

    def _require_fitted(self) -> None:
        if not hasattr(self, "id_"):
            raise NotFittedError("Call fit with background people first, or load a saved model.")

    def _checked(self, kept: bytes, windows: Windows) -> tuple[bytes, Array]:
        """The sketch, and the probe's vector after the checks."""
        reference, sketch = split_conditions(self.model_, kept)
        assessed, vectors = embedding.assess_probes(self.model_, [reference], [windows], self.cut_)
        if (found := next(vectors)) and not assessed.forged.any() and not assessed.unusable.any():
            return sketch, found[0]
        if not self.model_.machine_made(windows, *self.model_.matchers_):
            vector_of(self.model_, windows, enrol=False)  # Raises the gate's reason, if any.
        if assessed.unusable.any():
            raise UnusableError(assessed.advice.item(), Cause.CONDITIONS)
        raise UnlockError(_MISMATCH)

    def _observe(self, samples: tuple[Any, ...]) -> Windows:
        self._require_fitted()
        return pool([self.model_.front_end.observe(one) for one in plain_samples(samples)])
