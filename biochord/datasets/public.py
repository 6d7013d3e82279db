"""Public sets of recordings, read from folders as their publishers lay them out.

Each loader takes the set's folder. Without one it looks in `$BIOCHORD_DATA`, and then downloads
the set if it has a stable address.
"""

import csv
import os
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pooch
from tqdm import tqdm

from biochord.arrays import Array
from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.recordings import Recording, data_file, find_copies, to_entries
from biochord.datasets.scanning import compile_pattern, find_files
from biochord.datasets.score_files import read_scores
from biochord.datasets.tables import natural_order
from biochord.errors import InputError, ReadError
from biochord.io.keys import key_code
from biochord.io.reading import naming
from biochord.io.text import read_text
from biochord.signals import Keystrokes, Sample

PHYSIONET = "https://physionet.org/files"
LIBRISPEECH = "https://www.openslr.org/resources/12/test-clean.tar.gz"
LIBRISPEECH_CHECKSUM = "sha256:39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23"

# The people of eegmat who have only noise in one ECG.
_NO_HEARTBEAT = ("Subject02", "Subject13", "Subject20", "Subject35")
CMU = "https://www.cs.cmu.edu/~keystroke/DSL-StrongPasswordData.csv"
CMU_CHECKSUM = "md5:470235f96568f28f9ea0da62234ec857"

# Of each Aalto typist's sentences, this many are session 1.
_ENROLMENT_SENTENCES = 10
Folder = str | os.PathLike[str] | None


def eegmat(folder: Folder = None, *, everyone: bool = False) -> Cohort:
    """EEG and ECG recorded together, at rest and in mental arithmetic (Zyma et al. 2019).

    Each session is its first 60 s. Four of the 36 people have only noise in one ECG, and are
    left out unless `everyone` is set.
    """
    fetch = partial(_fetch_physionet, "eegmat", r"Subject\d+_[12]\.edf")
    found = _find(_locate("eegmat", folder, fetch), ["{person}_{session}.edf"], {"stop": 60.0})
    return _cohort(r for r in found if everyone or r.person not in _NO_HEARTBEAT)


def eegmmidb(folder: Folder = None, *, blinks: bool = False) -> Cohort:
    """64-channel EEG, 60 s with eyes open and 60 s with eyes closed (Schalk et al. 2004).

    With `blinks`, the sessions are the two halves of the eyes-open run, as EOG from Fp1 and Fp2.
    """
    fetch = partial(_fetch_physionet, "eegmmidb", r"S\d+/S\d+R0[12]\.edf")
    root, options = _locate("eegmmidb", folder, fetch), {"modality": "eeg", "stop": 60.0}
    found = _find(root, ["{person}/{person}R0{session}.edf"], options)
    if not blinks:
        return _cohort(r for r in found if r.session in ("1", "2"))
    frontal = {"modality": "eog", "channels": ["Fp1", "Fp2"]}
    return _cohort(
        replace(r, session=half, options=frontal | {"start": start, "stop": start + 30})
        for r in found
        if r.session == "1"
        for half, start in (("1", 0.0), ("2", 30.0))
    )


def ecg_id(folder: Folder = None) -> Cohort:
    """Unfiltered lead I ECG, 20 s a record; each record is a session (Lugovaya 2005).

    The further columns `age` and `sex` come from the headers.
    """
    fetch = partial(_fetch_physionet, "ecgiddb", r"Person_\d+/rec_\d+\.(?:hea|dat)")
    root = _locate("ecg-id", folder, fetch)
    options = {"modality": "ecg", "channels": ["ECG I"]}
    return _cohort(map(_with_age_and_sex, _find(root, ["{person}/rec_{session}.hea"], options)))


def heartprint(folder: Folder = None, *, years: bool = False) -> Cohort:
    """ECG from the thumbs, 15 s a record (Islam et al. 2022).

    The second session came weeks after the first. With `years`, sessions 3R and 3L take its place.
    """
    # After 3,747 samples the files hold other numbers.
    options = {"modality": "ecg", "rate": 250.0, "unit": "a.u.", "stop": 14.988}
    found = _find(_locate("heartprint", folder), ["Session-{session}/{person}/*.txt"], options)
    return _cohort(r for r in found if r.session in (("1", "3L", "3R") if years else ("1", "2")))


def ludb(folder: Folder = None) -> Cohort:
    """Lead I of clinical ECGs, one 10 s session a person (Kalyakulina et al. 2020)."""
    found = _find(_locate("ludb", folder), ["{person}.hea"], {"modality": "ecg", "channels": ["i"]})
    return _cohort(map(_with_age_and_sex, found))


def muse(folder: Folder = None) -> Cohort:
    """EEG and blinks from a Muse headband, the first 120 s of two runs (NeuroTechX)."""
    layouts = ["{person}/session{session}/*_recording_*.csv", "{person}/session{session}.csv"]
    found = _find(_locate("muse", folder), layouts, {"rate": 256.0, "unit": "uV", "stop": 120.0})
    sensors = {"eeg": ["TP9", "AF7", "AF8", "TP10"], "eog": ["TP9", "TP10"]}
    return _cohort(
        replace(r, options={**r.options, "modality": modality, "channels": channels})
        for r in found
        for modality, channels in sensors.items()
    )


def motionsense(folder: Folder = None) -> Cohort:
    """The first 60 s of three walks with a phone in a trouser pocket (Malekzadeh et al. 2019)."""
    options = {"modality": "gait", "rate": 50.0, "stop": 60.0}
    found = _find(_locate("motionsense", folder), ["wlk_{session}/sub_{person}.csv"], options)
    return _cohort(replace(r, person=f"sub_{r.person.zfill(2)}") for r in found)


def librispeech(folder: Folder = None) -> Cohort:
    """Read English speech, where a chapter stands for a session (Panayotov et al. 2015).

    The download is the `test-clean` part.
    """
    wanted = r"LibriSpeech/(?:test-clean/\d+/\d+/[\d-]+\.flac|LICENSE\.TXT)"
    fetch = partial(_fetch_archive, LIBRISPEECH, LIBRISPEECH_CHECKSUM, wanted)
    root = _locate("librispeech", folder, fetch)
    return _cohort(_find(root, ["{person}/{session}/*.flac"], {"modality": "voice"}))


def bssr1(folder: Folder = None) -> pd.DataFrame:
    """The scores of two face and two finger matchers in NIST's BSSR1, as `read_scores` gives them.

    The folder holds a matrix for each: `face-C.csv`, `face-G.csv`, `finger-left.csv` and
    `finger-right.csv`. The failure code of `face-C` becomes NaN.
    """
    root, systems = _locate("bssr1", folder), ("face-C", "face-G", "finger-left", "finger-right")
    return read_scores(*(root / f"{name}.csv" for name in systems), failure_codes={"face-C": -1})


def _find(root: Path, layouts: list[str], options: Mapping[str, Any]) -> list[Recording]:
    """The files in the first layout that fits, at any depth: archives add folders of their own."""
    for layout in layouts:
        if files := find_files(root, compile_pattern(f"**/{layout}")):
            return [
                Recording(fields["person"], fields.get("session", "1"), root, file, options)
                for file, fields in files.items()
            ]
    raise InputError(f"{root} holds no files like {layouts[0]}. Is it this data set's folder?")


def _with_age_and_sex(recording: Recording) -> Recording:
    """With the further columns that its WFDB header has in comments, such as `# Age: 25`."""
    with naming(recording.path):
        stated = re.findall(r"(?im)^# *<?(age|sex)>?: *(.*)", read_text(recording.path))
    return replace(recording, extra={name.lower(): value.strip() for name, value in stated})


def _cohort(recordings: Iterable[Recording]) -> Cohort:
    """Published sets hold copies. One person's is kept once; one under two people not at all."""
    ordered = sorted(recordings, key=lambda recording: natural_order(recording.session))
    by_data = defaultdict(list)
    for recording in ordered:
        by_data[data_file(recording)].append(recording)
    dropped = set()
    for first, second in find_copies(by_data):
        dropped |= {second.file} if first.person == second.person else {first.file, second.file}
    caveats = [f"{len(dropped)} copied recordings left out"] if dropped else []
    return Cohort(to_entries(r for r in ordered if r.file not in dropped), caveats=caveats)


def cmu_keystroke(folder: Folder = None) -> Cohort:
    """One password typed 50 times in each of 8 sessions (Killourhy and Maxion 2009).

    Each repetition is a sample, with the timings of 11 presses and no keys.
    """
    root = _locate("cmu-keystroke", folder, partial(_fetch_file, CMU, CMU_CHECKSUM))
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
    root = _locate("aalto-typing", folder)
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
    with naming(file):
        table = pd.read_csv(file, dtype=columns, **options)
    if missing := [name for name in columns if name not in table]:
        raise ReadError(f"{file} has no column {', '.join(missing)}.")
    return table


def _typed(press: Array, release: Array, keys: list[str] | None = None) -> Sample:
    return {"keystroke": Keystrokes(press, release, keys)}


def _locate(name: str, folder: Folder, fetch: Callable[[Path], object] | None = None) -> Path:
    """The given folder, else `$BIOCHORD_DATA/name`, else a download in the user's cache."""
    shared = os.environ.get("BIOCHORD_DATA")
    if folder is None and shared and Path(shared, name).expanduser().is_dir():
        folder = Path(shared, name)
    if folder is not None:
        found = Path(folder).expanduser().absolute()
        if not found.is_dir():
            raise InputError(f"There is no folder {found}.")
        return found
    if fetch is None:
        raise InputError(
            f"{name} has no stable address to download it from. Get it from its publisher, "
            "and pass its folder."
        )
    cache = os.environ.get("BIOCHORD_DOWNLOADS") or pooch.os_cache("biochord")
    target = Path(cache, name).expanduser().absolute()
    fetch(target)
    return target


def _fetch_physionet(name: str, wanted: str, folder: Path) -> None:
    """Download the files whose paths match `wanted`, each checked against PhysioNet's list."""
    url = f"{PHYSIONET}/{name}/1.0.0"
    listing = _fetch_file(f"{url}/SHA256SUMS.txt", None, folder, progress=False)
    # Matching the whole path also keeps a hostile list from naming a file outside the folder.
    files = re.findall(rf"(?m)^([0-9a-f]{{64}}) +\*?({wanted})$", listing.read_text("latin-1"))
    if not files:
        listing.unlink()
        raise ReadError(f"{url}/{listing.name} does not list the recordings. Try again later.")
    complete = all((folder / file).exists() for _, file in files)
    for checksum, file in tqdm(files, f"Downloading {folder.name}", disable=complete):
        _fetch_file(f"{url}/{file}", checksum, (folder / file).parent, progress=False)


def _fetch_archive(url: str, checksum: str, wanted: str, folder: Path) -> None:
    """Download a tar file and unpack the plain files whose paths match `wanted`, and no others."""
    if folder.exists():
        return
    archive = _fetch_file(url, checksum, folder.parent)
    try:
        with TemporaryDirectory(dir=folder.parent) as scratch, tarfile.open(archive) as tar:
            unpacked = Path(scratch, folder.name)
            unpacked.mkdir()
            for member in tar:
                if member.isfile() and re.fullmatch(wanted, member.name):
                    tar.extract(member, unpacked, set_attrs=False, filter="data")
            unpacked.rename(folder)
    except (OSError, tarfile.TarError) as error:
        raise ReadError(f"Cannot unpack {archive}: {error}") from error
    archive.unlink()


def _fetch_file(url: str, checksum: str | None, folder: Path, progress: bool = True) -> Path:
    """Download one file, unless the folder has it with this checksum."""
    # pooch logs a line for each of hundreds of files, which would bury the progress bar.
    level = (logger := pooch.get_logger()).level
    logger.setLevel("WARNING")
    try:
        name = url.rpartition("/")[2]
        return Path(pooch.retrieve(url, checksum, name, folder, progressbar=progress))
    except ValueError as error:
        message = f"{url} does not match its published checksum, so it was not kept. Try again."
        raise ReadError(message) from error
    except OSError as error:
        raise ReadError(
            f"Cannot download {url} to {folder} ({error}). Try again, which keeps the "
            "files fetched so far, or get the data set yourself and pass its folder."
        ) from error
    finally:
        logger.setLevel(level)
