"""Manifests: tables with a row for each recording, checked before any recording is read.

A manifest may be CSV with commas, semicolons or tabs, or an `.xlsx` workbook, of up to 500,000 rows
and 100 MB. Headers may be in any letter case. A title above the header, empty rows, decimal commas,
accents, and backslashes in paths are all fine.

Dates such as `2026-03-25`, `25.03.2026` and `25 March 2026` may have a time. `03/04/2026` is read
only if another row shows whether the day or the month comes first.

Session names sort naturally (`2` before `10`), and dates by time. Rows that take the same modality
from different stretches of a file are separate samples. In `sensor`, letter case and spaces do not
matter, and a sample of several rows has their sensors joined in `Entry.sensor`, as in
`lab+polarh10`. Other columns are kept as text in `Entry.extra`, under their headers in lower case.

`attack` names the kind of forgery that a row is, and `person` is then its victim. An empty cell,
`none`, `bona fide`, `genuine`, `real`, `0`, `no`, `false` or `-` means a real recording. A forgery
needs no session and may copy a real row. One forged modality makes its whole sample a forgery.

The same recording under two people or two sessions is refused, also as a renamed copy or an
overlapping stretch. Separate stretches or channels of one file are fine. Copies are found by their
bytes; `fit` and `evaluate` also look for a recording that was saved again in another format.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from biochord.datasets.entries import ATTACK, ATTACK_HEADERS, Entry, attack_kind
from biochord.datasets.recordings import (
    Recording,
    data_file,
    find_copies,
    group_samples,
    repeats_modality,
    to_entries,
)
from biochord.datasets.sessions import date_orders, leading_date, standard_session
from biochord.datasets.tables import column_key, is_missing, natural_order, tidy_id, unescape
from biochord.errors import InputError, ReadError
from biochord.io import limits
from biochord.io.layout import as_number, find_header, find_separator, split
from biochord.io.reading import naming
from biochord.io.text import first_lines, text_rows
from biochord.io.workbooks import sheet_texts
from biochord.registry import MODALITIES

REQUIRED = ("person", "session", "path")
OPTIONAL = ("modality", "channels", "rate", "unit", "start", "stop", "attempt", "sensor")
_NUMBERS = ("rate", "start", "stop")
_GROUPED = re.compile(r"\d{1,3}([,.\s'])\d{3}(?!\1)[.,]\d+|\d{1,3}(\s)\d{3}")  # 1,200.5 or 1 200
_MAX_LISTED = 200
# Up to this many files of one size may well be copies, and are opened while they are listed. More
# than that are recordings of a fixed length.
_SUSPECTS = 8
# A header may state the unit in which the column is read anyway.
_HEADERS = {"rate_hz": "rate", "start_s": "start", "stop_s": "stop", "channel": "channels"}
_HEADERS |= dict.fromkeys(ATTACK_HEADERS, ATTACK)

MAX_BYTES, MAX_ROWS = 100_000_000, 500_000
# A row's number, and what is wrong with it.
Problem = tuple[int, str]


def read_manifest(path: str | PathLike[str]) -> tuple[list[Entry], Callable[[], None]]:
    """The samples that a manifest lists, in order of session; and the check that is left to do.

    That check opens files to look for copies, which is slow on a network drive.

    Raises:
        ReadError: With every problem of the manifest, by row.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        raise ReadError(f"{file} is a folder, not a manifest. `biochord scan` can write one.")
    rows = _Rows(file)
    recordings = rows.recordings()
    problems = rows.problems + [(one.row, cause) for one, cause in _row_problems(recordings)]
    _check(file, recordings, _SUSPECTS, problems)
    entries = to_entries(sorted(recordings, key=lambda recording: natural_order(recording.session)))
    return entries, partial(_check, file, recordings, math.inf, [])


class _Rows:
    """Turns rows into recordings, and notes what is wrong with them instead of stopping."""

    def __init__(self, file: Path) -> None:
        ((_, header), *rows), separator = _read_sheet(file)
        if not rows:
            raise ReadError(f"{file} has a header, but lists no recordings.")
        self.folder = file.absolute().parent
        self.columns = [_HEADERS.get(name, name) for name in map(column_key, header)]
        if twice := [n for n in (*REQUIRED, *OPTIONAL, ATTACK) if self.columns.count(n) > 1]:
            raise ReadError(f"{file} has more than one column {twice[0]!r}. Keep one.")
        self.problems: list[Problem] = [
            (row, "has more cells than the header; put quotes around text that holds a separator")
            for row, cells in rows
            if any(cells[len(self.columns) :])
        ]
        self.cells = {
            row: defaultdict(str, zip(self.columns, cells, strict=False))
            for row, cells in rows
            if any(cells[1:]) or not cells[0].startswith("#")
        }
        self.date_orders = date_orders(cells["session"] for cells in self.cells.values())
        self.decimal_comma = separator == ";"
        self.has_commas = any("," in row[name] for row in self.cells.values() for name in _NUMBERS)

    def recordings(self) -> list[Recording]:
        found = []
        further = [name for name in self.columns if name and name not in REQUIRED + OPTIONAL]
        for row, cells in self.cells.items():
            values = {}
            for name in ("session", "attempt", "sensor"):
                cells[name] = "" if is_missing(cells[name]) else cells[name]
            cells[ATTACK] = attack_kind(cells[ATTACK])
            # A forgery was made in no session of its victim's.
            cells["session"] = cells["session"] or cells[ATTACK]
            for name in REQUIRED + OPTIONAL:
                try:
                    if cells[name]:
                        values[name] = self._value(name, cells[name])
                    elif name in REQUIRED:
                        marked = " or marked as missing" if name == "session" else ""
                        raise InputError(f"{name} is empty{marked}")
                except InputError as error:
                    self.problems.append((row, str(error)))
            if values.get("stop", math.inf) <= values.get("start", 0):
                self.problems.append((row, f"stop ({cells['stop']}) must come after start"))
            person, session = values.pop("person", ""), values.pop("session", cells["session"])
            file, attempt, sensor = (values.pop(name, "") for name in ("path", "attempt", "sensor"))
            if file:
                extra = {name: cells[name] for name in further}
                place = person, session, self.folder, file
                found.append(Recording(*place, values, attempt, row, sensor, extra))
        return found

    def _value(self, column: str, text: str) -> Any:
        if column == "person" and is_missing(text) and not text.isalpha():
            raise InputError(f"person {text!r} marks a missing value")
        if column in ("person", "sensor", "attempt"):
            return tidy_id(text)
        if column == "session":
            return standard_session(tidy_id(text), self.date_orders)
        if column == "path":
            return self._file(text)
        if column == "channels":
            return [name.strip() for name in text.split("|") if name.strip()]
        if column == "modality":
            if text.lower() not in MODALITIES.names():
                known = ", ".join(MODALITIES.names())
                raise InputError(f"unknown modality {text!r}; choose from {known}")
            return text.lower()
        return self._number(column, text) if column in _NUMBERS else text

    def _number(self, column: str, text: str) -> float:
        digits = re.sub(r"(?i)\s*hz$" if column == "rate" else r"\s*s$", "", text)
        # 1,000 is one or a thousand, and so is 1.000 where decimals follow a comma.
        pointed = r"\.\d{3}" if self.has_commas else r"\.\d00"
        thousands = r"[1-9]\d{0,2}" + (pointed if self.decimal_comma else r",\d{3}")
        if re.fullmatch(thousands, digits):
            raise InputError(f"{column} {text!r} is ambiguous; write it like 1000, or like 1.5")
        if grouped := _GROUPED.fullmatch(digits):
            digits = digits.replace(grouped[1] or grouped[2], "")
        number = as_number(digits)
        if column == "rate" and not 0 < number < math.inf:
            raise InputError(f"rate must be a positive number of samples per second, got {text!r}")
        if not 0 <= number < math.inf:
            raise InputError(f"{column} must be a number of seconds, 0 or more, got {text!r}")
        return number

    def _file(self, text: str) -> str:
        if re.match(r"\w\w+://", text):
            raise InputError(f"{text} is no local file; download it first")
        file = text.replace("\\", "/")
        # macOS stores an accent as a letter of its own, and Linux tells the two forms apart.
        decomposed = unicodedata.normalize("NFD", file)
        return decomposed if decomposed != file and (self.folder / decomposed).exists() else file


def _file_problems(recordings: Sequence[Recording], most_opened: float) -> Iterator[Problem]:
    real: dict[Path, list[Recording]] = defaultdict(list)
    for recording in recordings:
        try:
            file = data_file(recording)
            # A forgery may be a real recording, played again.
            if not recording.attack:
                real[file].append(recording)
        except InputError as error:
            yield recording.row, str(error)
    for pair in find_copies(real, most_opened):
        first, second = sorted(pair, key=lambda one: one.row)
        old, new = (f"{r.file} (person {r.person}, session {r.session})" for r in (first, second))
        advice = "Remove one, or give them a start and stop that do not overlap"
        yield second.row, f"{new} is the same recording as row {first.row}, {old}. {advice}"


def _row_problems(recordings: Sequence[Recording]) -> Iterator[tuple[Recording, str]]:
    """Samples that repeat a modality, and ids or sessions that may be one or two."""
    for *others, last in filter(repeats_modality, group_samples(recordings)):
        rows = ", ".join(f"row {part.row}" for part in others)
        advice = "Remove the repeat, or give it another attempt"
        yield last, f"is one sample with {rows}, but repeats a modality. {advice}"
    people: dict[str, Recording] = {}
    sessions: dict[tuple[str, str], Recording] = {}
    named = (one for one in recordings if one.person and one.session)
    for one in sorted(named, key=lambda one: bool(one.attack)):
        first = people.setdefault(one.person.casefold().rstrip("."), one)
        order = str(natural_order(re.sub(r"^(\d+)[.,]0$", r"\1", one.session)))
        alike = sessions.setdefault((one.person, order), one)
        dated = [bool(leading_date(own.session)) for own in (first, one)]
        if first.person != one.person:
            cause = f"person {one.person!r} differs from {first.person!r} of row {first.row}"
            yield one, f"{cause} only in letter case or a full stop. Spell one person alike"
        elif not one.attack and alike.session != one.session:
            cause = f"session {one.session!r} may be {alike.session!r} of row {alike.row}"
            yield one, f"{cause}. Spell one session alike, and two differently"
        elif not one.attack and dated[0] != dated[1]:
            cause = f"session {one.session!r} cannot be put in order with {first.session!r}"
            yield one, f"{cause} of row {first.row}. Give all of a person's sessions dates, or none"


def _check(
    file: Path, recordings: list[Recording], most_opened: float, known: list[Problem]
) -> None:
    """Refuse a manifest that has these problems, or any with its files."""
    if problems := sorted([*known, *_file_problems(recordings, most_opened)]):
        lines = [f"  row {row}: {text.rstrip('.')}." for row, text in problems[:_MAX_LISTED]]
        lines += [f"  ... and {len(problems) - _MAX_LISTED} more."] * (len(problems) > _MAX_LISTED)
        count = f"{len(problems)} problem{'s' * (len(problems) > 1)}"
        raise ReadError("\n".join([f"{file} has {count}:", *lines]))


def _read_sheet(path: Path) -> tuple[list[tuple[int, list[str]]], str]:
    """The header and the rows of the first table with the required columns, and its separator."""
    closest: list[str] = []
    with naming(path):
        for text in sheet_texts(path, MAX_BYTES):
            lines = first_lines(text := unicodedata.normalize("NFC", text))
            if found := find_header(lines, lambda cells: {*REQUIRED} <= {*map(column_key, cells)}):
                if len(rows := list(islice(text_rows(text, *found), MAX_ROWS + 2))) > MAX_ROWS + 1:
                    raise ReadError(f"it has more than {MAX_ROWS:,} rows, which is the limit.")
                limits.check_padding(len(rows) * len(rows[0][1]), len(text))
                return [(n, [unescape(cell.strip()) for cell in row]) for n, row in rows], found[0]
            separator = find_separator(lines)
            headers = ([column_key(cell) for cell in split(line, separator)] for line in lines)
            closest = max(closest, *headers, key=lambda c: (len({*REQUIRED} & {*c}), len(c)))
    missing = ", ".join(repr(name) for name in REQUIRED if name not in closest)
    seen = f"its header has {', '.join(closest)[:200]}" if any(closest) else "it is empty"
    raise ReadError(f"{path} has no column {missing}: {seen}. It needs {', '.join(REQUIRED)}.")
