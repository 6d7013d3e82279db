"""Finds the recordings in a folder, by a pattern or as in BIDS, and writes their manifest."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from biochord import io
from biochord.datasets.cohort import Cohort, as_cohort
from biochord.datasets.manifest import OPTIONAL, REQUIRED
from biochord.datasets.tables import column_key, natural_order, write_csv
from biochord.errors import InputError, ReadError
from biochord.io.bids import entities, read_tsv
from biochord.io.reading import naming

_PLAIN = "{person}/{session}/*"
# What BIDS keeps beside its recordings.
_SIDECAR = re.compile(
    r"(^|/)sub-[^/]+_((scans|sessions|channels|events|electrodes)\.(tsv|json)"
    r"|(eeg|coordsystem)\.json)$"
)
_FIELDS = ("person", "session", "attempt", "modality")
_TOKEN = re.compile(r"(\{[^{}]*\}|\*\*/|\*+|\?)")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
_ENTITIES: tuple[str, ...] = ("task", "acq", "run")
_BIDS_RECORDING = re.compile(
    r"sub-(?P<person>[^/_]+)/(?:ses-(?P<session>[^/_]+)/)?eeg/"
    r"sub-[^/]+_eeg\.(?:edf|bdf|vhdr|set|fif)",
    re.IGNORECASE,
)


def scan(
    folder: str | os.PathLike[str],
    pattern: str | None,
    manifest: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    **options: Any,
) -> Cohort:
    """Write a manifest of the files that match a pattern, check it, and give its cohort.

    `{person}` and `{session}` are both required, and either may be repeated. A recording made of
    several files, such as WFDB or BrainVision, gets one row.

    In a BIDS folder, the recordings under `sub-*/[ses-*/]eeg/` are listed with their task, run and
    the columns of `participants.tsv`. Without `ses-` folders everyone has one session; to test one
    run against another, give the pattern `sub-{person}/eeg/*_run-{session}_eeg.edf`.

    Args:
        folder: Where the recordings are.
        pattern: Their paths from there, with `{person}`, `{session}` and optionally `{attempt}`
            and `{modality}`. `*` is any text, `?` any letter, and `**/` any folders.
            None takes the recordings of a BIDS folder, and in any other `{person}/{session}/*`.
        manifest: The file to write. Its paths are relative to it.
        overwrite: Replace that file if it exists.
        options: Further columns with one value for all rows, such as `rate=250`.
    """
    root, target = Path(folder).expanduser(), Path(manifest).expanduser()
    pattern = pattern or _PLAIN
    regex = compile_pattern(pattern)
    if not {"person", "session"} <= regex.groupindex.keys():
        raise InputError(
            f"The pattern {pattern!r} needs {{person}} and {{session}}, as in "
            '"{person}/{session}/*.edf".'
        )
    if unknown := options.keys() - set(OPTIONAL):
        raise InputError(f"Unknown column {min(unknown)!r}; choose from {', '.join(OPTIONAL)}.")
    if not root.is_dir():
        raise InputError(f"There is no folder {root}.")
    if target.suffix.lower() != ".csv":
        raise InputError(f"The manifest is written as CSV, so {target} must end in .csv.")
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists. Choose another name, or pass --overwrite.")

    described = (root / "dataset_description.json").is_file() and any(root.glob("sub-*"))
    if pattern == _PLAIN and (described or any(root.glob("sub-*/**/sub-*_scans.tsv"))):
        found = _bids_recordings(root)
    else:
        found = {f: own for f, own in find_files(root, regex).items() if not _SIDECAR.search(f)}
    skipped = _companions([root / file for file in found]) | {target.resolve()}
    start = Path(os.path.relpath(root.resolve(), target.resolve().parent))
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(given.get("channels"), list | tuple):
        given["channels"] = "|".join(given["channels"])
    rows = [
        {"path": (start / file).as_posix(), **given, **fields}
        for file, fields in found.items()
        if (root / file).resolve() not in skipped
    ]
    if not rows:
        examples = ", ".join(islice(_list_files(root), 3)) or "no files"
        raise InputError(f"No file in {root} matches {pattern!r}. It holds: {examples}.")
    rows.sort(key=lambda row: (row["person"], natural_order(row["session"])))
    table = pd.DataFrame(rows)
    write_csv(table.filter(dict.fromkeys([*REQUIRED, *OPTIONAL, *table])), target)
    try:
        return as_cohort(Cohort.from_manifest(target))
    except ReadError as error:
        raise ReadError(f"The manifest is written, but needs mending. {error}") from error


def _companions(files: list[Path]) -> set[Path]:
    """Files that belong to a recording which another of these files already stands for."""
    parts = {}
    for file in files:
        # A broken file keeps its row, where the manifest's check reports it.
        with suppress(InputError, OSError):
            parts[file.resolve()] = {path.resolve() for path in io.companions(file)}
    skipped: set[Path] = set()
    for file in sorted(parts, key=lambda path: (-len(parts[path]), path.suffix != ".hea")):
        if file not in skipped:
            skipped |= parts[file] - {file}
    return skipped


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """The regular expression of a pattern, with a named group for each field.

    In `{person}_{session}.edf` the first field takes what is left over, so `a_b_1.edf` is person
    `a_b`. Where the same part of the path has a `*`, that takes it instead.
    """
    text = unicodedata.normalize("NFC", pattern).replace("\\", "/").removeprefix("./")
    if text.startswith(("/", "../")):
        raise InputError(f"The pattern {pattern!r} must start inside the folder.")
    regex = ""
    for part in re.findall(r"[^/]*/?", text):
        for token in _TOKEN.split(part):
            field = token[1:-1].strip().lower()
            if not _TOKEN.fullmatch(token):
                regex += re.escape(token)
            elif not token.startswith("{"):
                regex += _WILDCARDS.get(token, "[^/]*")
            elif field not in _FIELDS:
                known = ", ".join(f"{{{name}}}" for name in _FIELDS)
                raise InputError(f"Unknown field {token} in the pattern; use {known}, or *.")
            elif f"(?P<{field}>" in regex:
                regex += f"(?P={field})"
            else:
                regex += f"(?P<{field}>[^/]+{'?' * ('*' in part)})"
    return re.compile(regex, re.IGNORECASE)


def find_files(folder: Path, regex: re.Pattern[str]) -> dict[str, dict[str, str]]:
    """Each matching path below the folder, in natural order, with its fields."""
    matches = {
        file: regex.fullmatch(unicodedata.normalize("NFC", file))
        for file in sorted(_list_files(folder), key=natural_order)
    }
    return {file: match.groupdict() for file, match in matches.items() if match}


def _list_files(folder: Path) -> Iterator[str]:
    """The paths below a folder, without hidden files and what macOS adds to archives."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        # A link to a folder on the way here would be walked for ever.
        passed = {step.resolve() for step in (here, *here.parents)}
        folders[:] = sorted(n for n in folders if _shown(n) and (here / n).resolve() not in passed)
        yield from ((here / n).relative_to(folder).as_posix() for n in sorted(files) if _shown(n))


def _shown(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _bids_recordings(root: Path) -> dict[str, dict[str, str]]:
    """Each recording's path with its person, session, task, run and participant's columns."""
    found = find_files(root, _BIDS_RECORDING)
    if not found:
        raise InputError(
            f"{root} is a BIDS folder, but has no recording like sub-01/ses-1/eeg/*_eeg.edf "
            "(or .bdf, .vhdr, .set). For other files, give a pattern."
        )
    participants = _table(root / "participants.tsv", "participant_id")
    sessions = _session_names(root, found)
    rows = {}
    for file, fields in found.items():
        person, own = fields["person"], entities(Path(file))
        facts = participants.get(f"sub-{person}") or participants.get(person, {})
        further = {name: own[name] for name in _ENTITIES if name in own}
        for name, value in facts.items():
            taken = column_key(name) in (*REQUIRED, *OPTIONAL, *_ENTITIES)
            further["participant_" * taken + column_key(name)] = value
        further.pop("participant_id", None)
        rows[file] = {"person": person, "session": sessions[person, fields["session"]], **further}
    return rows


def _session_names(root: Path, found: dict[str, dict[str, str]]) -> dict[tuple[str, str], str]:
    """Labels such as "pre" and "post" get a number in front, if their times give another order."""
    labels = defaultdict(set)
    for fields in found.values():
        labels[fields["person"]].add(fields["session"])
    names: dict[tuple[str, str], str] = {}
    for person, own in labels.items():
        times = {label: _session_start(root / f"sub-{person}", label) for label in own if label}
        by_name = sorted(times, key=natural_order)
        by_time = sorted(by_name, key=times.__getitem__) if all(times.values()) else by_name
        places = {label: f"{n}-" * (by_time != by_name) for n, label in enumerate(by_time, 1)}
        names |= {(person, label): places[label] + label if label else "1" for label in own}
    return names


def _session_start(folder: Path, session: str) -> str:
    """When a session began, in ISO form; empty if that is not stated."""
    scans = _table(folder / f"ses-{session}/{folder.name}_ses-{session}_scans.tsv", "filename")
    listed = _table(folder / f"{folder.name}_sessions.tsv", "session_id").get(f"ses-{session}", {})
    times = [row["acq_time"] for row in (listed, *scans.values()) if row.get("acq_time")]
    return min(times, default="")


def _table(path: Path, key: str) -> dict[str, dict[str, str]]:
    with naming(path):
        return read_tsv(path, key) if path.is_file() else {}
