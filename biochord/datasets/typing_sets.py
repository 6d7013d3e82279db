"""Public sets of typing, where one file holds many samples."""

import csv
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biochord.arrays import Array
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.downloads import Folder, fetch_file, locate
from biochord.datasets.patterns import compile_pattern, find_files
from biochord.errors import InputError, ReadError
from biochord.io.keys import key_code
from biochord.signals import Keystrokes, Sample

CMU = "https://www.cs.cmu.edu/~keystroke/DSL-StrongPasswordData.csv"
CMU_CHECKSUM = "md5:470235f96568f28f9ea0da62234ec857"

_ENROLMENT_SENTENCES = 10


def cmu_keystroke(folder: Folder = None) -> Cohort:
    """One password typed 50 times in each of 8 sessions (Killourhy and Maxion 2009).

    Each repetition is a sample, with the timings of 11 presses and no keys.
    """
    root = locate("cmu-keystroke", folder, partial(fetch_file, CMU, CMU_CHECKSUM))
    file = root / "DSL-StrongPasswordData.csv"
    table = _read(file, {"subject": str, "sessionIndex": int, "rep": int})
    table = table.sort_values(["subject", "sessionIndex", "rep"])
    holds, gaps = (table.filter(regex=rf"^{kind}\.").to_numpy() for kind in ("H", "DD"))
    if holds.shape[1] != gaps.shape[1] + 1 or "O" in (holds.dtype.kind, gaps.dtype.kind):
        raise ReadError(f"{file} needs numbers in an H column per key and a DD column per pair.")
    presses = np.pad(gaps, ((0, 0), (1, 0))).cumsum(axis=1)
    ids = table[["subject", "sessionIndex", "rep"]].itertuples(index=False)
    return Cohort(
        Entry(person, str(session), f"{person} {session}.{rep}", partial(_typed, down, down + hold))
        for (person, session, rep), down, hold in zip(ids, presses, holds, strict=True)
    )


def aalto_typing(folder: Folder = None, *, people: int = 1000) -> Cohort:
    """Free text, 15 sentences a person (Dhakal et al. 2018; for non-commercial use).

    Each sentence is a sample. All were typed in one sitting: session 1 is the first 10, and
    session 2 the rest. Of the 168,000 people, the first `people` by number are read.
    """
    root = locate("aalto-typing", folder)
    files = find_files(root, compile_pattern("**/{person}_keystrokes.txt"))
    if not files or people < 1:
        raise InputError(f"Found none of {people} files like 5_keystrokes.txt in {root}.")
    return Cohort(
        entry
        for file, fields in islice(files.items(), people)
        for entry in _sentences(root / file, fields["person"])
    )


def _sentences(file: Path, person: str) -> list[Entry]:
    columns = dict.fromkeys(["TEST_SECTION_ID", "PRESS_TIME", "RELEASE_TIME", "KEYCODE"], str)
    # The text columns are in mixed encodings, and a stray tab in them shifts a row.
    table = _read(
        file, columns, sep="\t", quoting=csv.QUOTE_NONE, encoding="latin-1", on_bad_lines="skip"
    )
    table = table[list(columns)].apply(pd.to_numeric, errors="coerce")
    table = table.dropna(subset=["PRESS_TIME", "KEYCODE"]).sort_values("PRESS_TIME", kind="stable")
    entries = []
    for number, (_, rows) in enumerate(table.groupby("TEST_SECTION_ID", sort=False), 1):
        _, down, up, codes = rows.to_numpy(dtype=float).T
        up = np.where(up >= down, up, np.nan)
        keys = [key_code(int(code)) for code in codes]
        load = partial(_typed, (down - down[0]) / 1000, (up - down[0]) / 1000, keys)
        session = "1" if number <= _ENROLMENT_SENTENCES else "2"
        entries.append(Entry(person, session, f"{file.name} sentence {number}", load))
    return entries


def _read(file: Path, columns: dict[str, Any], **options: Any) -> pd.DataFrame:
    try:
        table = pd.read_csv(file, dtype=columns, **options)
    except (OSError, ValueError) as error:
        raise ReadError(f"Cannot read {file}: {error}") from error
    if missing := [name for name in columns if name not in table]:
        raise ReadError(f"{file} has no column {', '.join(missing)}.")
    return table


def _typed(press: Array, release: Array, keys: list[str] | None = None) -> Sample:
    return {"keystroke": Keystrokes(press, release, keys)}
