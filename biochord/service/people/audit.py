"""The audit log: who, when and what outcome. It holds no score and nothing biometric.

An entry lies in the shard of the id that it is about. Entries are numbered and their range is in
the shard's tree, so a missing one shows.
"""

import heapq
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

from biochord.errors import printable
from biochord.service.guards import showable
from biochord.service.storage.records import SHARDS, LogSpan, SealedRecords, shard_of

ERASED = "(erased)"

# Entries that one query reads.
_BATCH = 64
# Seconds for which an expired entry may stay, so that entries are dropped in batches.
_SLACK = 3600.0

COLUMNS = ["time", "person", "action", "outcome", "client", "cause", "modality"]
"""Of an event. `client` names the API key behind it, if it came through the server."""


class StoredEntry(NamedTuple):
    """An entry with its place in the order of all shards, and the digest of its id."""

    tick: int
    time: float
    about: str
    person: str
    action: str
    outcome: str
    client: str
    cause: str = ""
    modality: str = ""


def append(records: SealedRecords, entry: StoredEntry, keep: float) -> None:
    """Add an entry, to be kept for `keep` seconds."""
    first, end, due = records.log_span(shard := shard_of(entry.about))
    records.write(_row(shard, end), json.dumps(entry).encode())
    records.set_log_span(shard, LogSpan(first, end + 1, due or entry.time + keep + _SLACK))


def trim(records: SealedRecords, shard: int, now: float, keep: float) -> bool:
    """Drop some of a shard's entries that are over `keep` seconds old. True if more may be left."""
    first, end, _ = records.log_span(shard)
    due = now
    for entry in _read(records, shard, range(first, end)[:_BATCH]):
        if entry.time >= now - keep:
            due = entry.time + keep + _SLACK
            break
        records.tables.delete(_row(shard, first))
        first += 1
    records.set_log_span(shard, LogSpan(first, end, due if first < end else None))
    return first < end and due == now


def entries(records: SealedRecords, about: str | None, last: int | None) -> list[dict[str, Any]]:
    """The newest entries, oldest first; all, or those filed under one name."""
    shards = range(SHARDS) if about is None else [shard_of(about)]
    parts = [_read(records, shard, range(*records.log_span(shard)[:2])[::-1]) for shard in shards]
    newest = heapq.merge(*parts, key=lambda entry: entry[:2], reverse=True)
    wanted = islice((entry for entry in newest if about in (None, entry.about)), last)
    # Format 1 logged any client, even one that holds a terminal's escapes.
    rows = [[datetime.fromtimestamp(one.time, UTC), *map(_harmless, one[3:])] for one in wanted]
    return [dict(zip(COLUMNS, row, strict=True)) for row in reversed(rows)]


def anonymise(records: SealedRecords, about: str, person: str) -> bool:
    """Take an id out of the log, and say whether any entries were filed under it.

    Those lose their client too, which may name the person's device or address.
    """

    def without(entry: StoredEntry) -> StoredEntry:
        if entry.about == about:
            return entry._replace(about="", person=ERASED, client="")
        if f"/{person}/" in f"/{entry.client}/":
            return entry._replace(client=ERASED)
        return entry

    found = False
    for shard in range(SHARDS):
        first, end, due = records.log_span(shard)
        before = list(_read(records, shard, range(first, end)))
        if (after := list(map(without, before))) == before:
            continue
        found |= any(entry.about == about for entry in before)
        # Every entry gets a new number, so that one put back from a backup is never read.
        for at, entry in enumerate(after):
            records.write(_row(shard, end + at), json.dumps(entry).encode())
            records.tables.delete(_row(shard, first + at))
        records.set_log_span(shard, LogSpan(end, end + len(after), due))
    return found


def _read(records: SealedRecords, shard: int, numbers: range) -> Iterator[StoredEntry]:
    for start in range(0, len(numbers), _BATCH):
        names = [_row(shard, number) for number in numbers[start : start + _BATCH]]
        yield from (StoredEntry(*json.loads(plain)) for plain in records.read_all(names))


def _row(shard: int, number: int) -> str:
    return f"audit/{shard:02}/{number:012}"


def _harmless(text: object) -> str:
    return str(text) if showable(str(text)) else printable(text)
