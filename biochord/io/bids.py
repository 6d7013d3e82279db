"""What a BIDS folder says beside a recording: its channels' types and units, and the bad ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.formats import Stream
from biochord.io.labels import AUXILIARY, Channel, stated_unit
from biochord.io.layout import find_header
from biochord.io.text import first_lines, read_text, text_rows
from biochord.signals import Event

_TYPES = {"eeg": "eeg", "ecg": "ecg", "eog": "eog", "heog": "eog", "veog": "eog"}


def entities(path: Path) -> dict[str, str]:
    """`sub-01_task-rest_eeg.edf` gives `{"sub": "01", "task": "rest"}`."""
    return dict(re.findall(r"([a-z]+)-([^_]+)_", path.name))


def read_tsv(path: Path, key: str) -> dict[str, dict[str, str]]:
    """A BIDS table's rows by their cell in the column `key`. "n/a" becomes empty."""
    text = read_text(path, limits.MAX_HEADER_BYTES)
    lines = first_lines(text)
    # A table may have that one column only, and so no separator.
    known = "\t" if lines[0].strip().lower() == key else None
    if not (found := find_header(lines, lambda cells: key in map(str.lower, cells), known)):
        raise ReadError(f"{path.name} has no column {key}.")
    header, *rows = ([cell.strip() for cell in row] for _, row in text_rows(text, *found))
    names = [name.lower() for name in header]
    cells = (["" if cell.lower() == "n/a" else cell for cell in row] for row in rows)
    named = (dict(zip(names, row, strict=False)) for row in cells)
    return {row.get(key, ""): row for row in named}


def channel_table(path: Path) -> Path | None:
    """The nearest `channels.tsv` that applies to a recording, up to the root of its data set."""
    if not path.name.startswith("sub-") or "sub" not in (own := entities(path)):
        return None
    folders = list(path.absolute().parents[:4])
    names = [folder.name for folder in folders[:3]]
    depth = names.index(f"sub-{own['sub']}") + 2 if f"sub-{own['sub']}" in names else 1
    for folder in folders[:depth]:
        # macOS leaves a hidden "._" file beside each real one.
        visible = (table for table in folder.glob("*channels.tsv") if table.name[0] != ".")
        tables = [table for table in visible if entities(table).items() <= own.items()]
        if tables:
            return max(tables, key=lambda table: len(entities(table)))
    return None


def described(streams: Sequence[Stream], path: Path) -> Sequence[Stream]:
    """The streams as the recording's `channels.tsv` has them, with NaN for bad channels."""
    if (table := channel_table(path)) is None:
        return streams
    rows = {name.casefold(): row for name, row in read_tsv(table, "name").items()}
    return [_described(s, [rows.get(c.name.casefold(), {}) for c in s.channels]) for s in streams]


def _described(stream: Stream, rows: list[dict[str, str]]) -> Stream:
    bad = np.array([row.get("status", "").lower() == "bad" for row in rows])

    def fetch(wanted: list[int], first: int, last: int) -> tuple[Array, Sequence[Event]]:
        data, events = stream.fetch(wanted, first, last)
        return np.where(bad[wanted, None], np.nan, data), events

    channels = []
    for (name, labelled, unit), row in zip(stream.channels, rows, strict=True):
        stated = row.get("type", "").lower()
        # Converters call every channel EEG unless told otherwise, so there the label decides.
        by_label = not stated or (stated == "eeg" and labelled)
        kind = labelled if by_label else _TYPES.get(stated, AUXILIARY)
        channels.append(Channel(name, kind, unit or stated_unit(row.get("units"))))
    return replace(stream, channels=channels, fetch=fetch)
