"""Everything that only format 1 stores and key models need: their migration, and their scoring.

A store of format 1 had one tree, one log, and one record for all settings. It is read here.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

from biochord import state
from biochord.errors import StoreError
from biochord.format1.migration import migrate
from biochord.format1.model import check_versions

Read = Callable[[str, str], bytes]
"""The plain bytes of the row with this name, which must have this nonce unless that is empty."""

_DEPTH = 3


def listed_rows(read: Read, prefix: str = "", nonce: str = "") -> dict[str, str]:
    """The nonce of each record that the tree vouches for, by name."""
    node: dict[str, str] = json.loads(read(f"node/{prefix}", nonce))
    if len(prefix) == _DEPTH:
        return node
    return {k: v for child in node.items() for k, v in listed_rows(read, *child).items()}


def stored_model(record: bytes | None) -> tuple[Any, dict[str, Any]]:
    """The authenticator, and the policy's settings."""
    model = state.loads(record or b"", migrate)
    check_versions(model["authenticator"].front_end_, model["versions"], "The store")
    return model["authenticator"], model["policy"]


def logged_events(read: Read, span: bytes | None) -> Iterator[list[Any]]:
    """The log, as a rising negative number, time, person, action, outcome and client."""
    first, end = state.loads(span) if span else (0, 0)
    event: list[Any] = [0.0]
    for number in range(first, end):
        try:
            event = json.loads(read(f"audit/{number:012}", ""))
        except StoreError:
            # A damaged log stopped no login, so it must not stop the store from opening.
            event = [event[0], "", "upgrade", f"entry {number} was missing or damaged", ""]
        yield [number - end, *event]
