"""Every error that biochord raises on purpose descends from `BiochordError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from biochord.decision import Cause, Refusal


class BiochordError(Exception):
    """The root of biochord's errors. Its message is written for the user."""

    def __str__(self) -> str:
        # Messages quote names and cells from files, which must not steer a terminal.
        return printable_lines(super().__str__())


class InputError(BiochordError, ValueError):
    """A call, setting or data set that cannot work as given."""


class ReadError(InputError):
    """A file that cannot be read. The message names the file and the cause."""


class UnknownPersonError(InputError):
    """Nobody is enrolled under this id."""

    @classmethod
    def about(cls, person: object) -> "UnknownPersonError":
        """The error for this id."""
        return cls(f"Nobody is enrolled as {person!r}.")


class AlreadyEnrolledError(InputError):
    """Someone is enrolled under this id, and the call did not say to replace or add to them."""


class NotFittedError(BiochordError):
    """`fit` has to come first."""


class UnusableError(BiochordError):
    """A recording failed a quality gate. The message tells the person what to do.

    Args:
        message: The advice.
        cause: `Cause.TOO_LITTLE` if more of the same would do, and `Cause.FORGERY` if only a
            machine can have made it. By default, the one that a `Refusal` has, or `UNUSABLE`.

    Attributes:
        refusal: The message with its cause.
    """

    def __init__(self, message: str = "", cause: Cause | None = None) -> None:
        super().__init__(message)
        self.refusal = Refusal(str(message), cause or getattr(message, "cause", None))

    @property
    def cause(self) -> Cause:
        """Why the recording was refused."""
        return self.refusal.cause


class PluginError(BiochordError):
    """A plug-in failed to load, or broke its contract."""


class StoreError(BiochordError):
    """Stored state cannot be written, opened or trusted."""


class MissingExtraError(BiochordError, ImportError):
    """An optional part of biochord is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra. '
            f'In your biochord clone, run: pip install ".[{extra}]"'
        )


class UnlockError(BiochordError):
    """Helper data gave no key. The message says whether the sample, secret or model is wrong."""


@contextmanager
def needs_extra(feature: str, extra: str) -> Iterator[None]:
    """Around the imports of an optional part, to say what to install if one fails."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(feature, extra) from error


@contextmanager
def file_errors(kind: type[BiochordError], action: str) -> Iterator[None]:
    """Turn the system's error into ours, such as "Cannot write a.csv: Permission denied."."""
    try:
        yield
    except OSError as error:
        raise kind(f"Cannot {action}: {error.strerror}.") from error


def printable(text: object) -> str:
    r"""A user's text as it is safe to show: control characters become escapes, such as \x1b."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def printable_lines(text: object) -> str:
    """Like `printable`, for a text of our own with users' text in it. Its line breaks stay."""
    return "\n".join(map(printable, str(text).split("\n")))
