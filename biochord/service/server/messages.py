"""What clients send and get. No answer has a place for a score."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, TypeAdapter

from biochord.service.guards import LONGEST_NAME
from biochord.signals import Keystrokes, Signal

_Name = Annotated[str, Field(max_length=LONGEST_NAME)]


class Strict(BaseModel):
    """A misspelt field is an error, and not ignored."""

    model_config = ConfigDict(extra="forbid")


class TokenRequest(Strict):
    """What a site's back end allows a browser to do, once."""

    purpose: Literal["enroll", "verify"]
    device: _Name = Field(default="", description="The grant's `aud`; by default the key's name.")
    nonce: _Name = Field(default="", description="The grant carries it. By default it is random.")
    visitor: _Name = Field(default="", description="Failures then slow them, and not the site.")
    prompt: StrictBool | Annotated[str, Field(max_length=1000)] = Field(
        default=False, description="A text that the typing must follow, or true for a fresh one."
    )
    overwrite: bool = False
    add: bool = False


class IssuedToken(BaseModel):
    """The browser gets `token` and `prompt`. The site keeps `nonce`, to find it in the grant."""

    token: str
    nonce: str
    prompt: str | None
    expires_in: int


class Answer(BaseModel):
    """The answer to a claim. Only "accept" comes with a grant."""

    outcome: Literal["accept", "reject", "try-again"]
    grant: str | None = Field(
        default=None, description="A JWT: `sub` is the person, `aud` the device."
    )
    reason: str | None = Field(default=None, description="What to do before trying again.")
    needs: list[str] | None = Field(default=None, description="The sensors to record again.")
    retry_after: int | None = Field(default=None, description="Seconds to wait.")


class SignalChunk(Strict):
    """The next part of a signal, as channels x samples or as one channel. null marks a gap."""

    data: (
        Annotated[list[list[float | None]], Field(fail_fast=True)]
        | Annotated[list[float | None], Field(fail_fast=True)]
    )
    rate: float
    unit: str | None = None
    channels: list[str] | None = None

    def recording(self) -> Signal:
        """As the library takes it."""
        return Signal(self.data, self.rate, self.unit, self.channels)  # type: ignore[arg-type]


class TypingChunk(Strict):
    """The next key presses, in seconds."""

    press: list[float] = Field(fail_fast=True)
    release: list[float | None] = Field(fail_fast=True)
    keys: list[str] | None = None

    def recording(self) -> Keystrokes:
        """As the library takes it."""
        return Keystrokes(self.press, self.release, self.keys)  # type: ignore[arg-type]


CHUNKS = TypeAdapter(dict[str, SignalChunk | TypingChunk])
