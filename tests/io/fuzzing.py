"""Seeded damage to a small file of each format, to find input that costs far more than its size.

The tests run a few cases and count function calls. `make fuzz` runs many and counts CPU time,
which also sees a slow regular expression. A case is repeated by its seed:

    python -m tests.io.fuzzing COUNT [FIRST_SEED]
"""

import gzip
import io
import json
import random
import re
import signal
import struct
import sys
import tempfile
import time
import tracemalloc
import warnings
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import edfio
import mne
import numpy as np
import openpyxl
import soundfile
from scipy.io import savemat

import biochord as bc

WAVE = np.random.default_rng(0).normal(0, 20, 200).round(1)
NUMBERS = [b"0", b"-1", b"9999", b"1900000", b"99999999", b"1900000000", b"1e-9", b"1e300"]
WORDS = [b"\0\0\0\0", b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\x10\0", b"\0\x10\0\0"]
FILLERS = [*(bytes([mark]) for mark in b' ,;\t\n"0.([{<#%-a'), b"1,", b"a ", b"\n,"]
LONGEST = 30_000


def written(save):
    save(file := io.BytesIO())
    return file.getvalue()


def table(header, row):
    rows = (row.format(n=n, t=n / 250, ms=10 * n, x=x) for n, x in enumerate(WAVE))
    return "\n".join([header, *rows, ""]).encode()


def workbook():
    book = openpyxl.Workbook()
    for row in [("time (s)", "ECG (mV)"), *enumerate(WAVE[:20])]:
        book.active.append(row if isinstance(row[0], str) else (row[0] / 250, row[1]))
    return written(book.save)


def xdf_chunk(kind, content):
    return struct.pack("<BIHI", 4, len(content) + 6, kind, 1) + content


def xdf(prolog=b""):
    info = prolog + (
        b"<info><name>a</name><type>ECG</type><channel_count>1</channel_count><nominal_srate>250"
        b"</nominal_srate><channel_format>float32</channel_format><desc><channels><channel>"
        b"<unit>mV</unit></channel></channels></desc></info>"
    )
    rows = b"".join(struct.pack("<Bdf", 8, n / 250, x) for n, x in enumerate(WAVE[:30]))
    offsets = b"".join(xdf_chunk(4, struct.pack("<dd", n, 0)) for n in range(2))
    return b"XDF:" + xdf_chunk(2, info) + xdf_chunk(3, b"\1\x1e" + rows) + offsets


def samples(folder):
    """A readable file of each format by its name, with the options that it needs."""
    leads = [
        edfio.EdfSignal(WAVE[:n], n // 2, label="ECG", physical_dimension="mV") for n in (8, 4)
    ]
    edf = edfio.Edf(leads, annotations=[edfio.EdfAnnotation(1, None, "a")]).to_bytes()
    raw = mne.io.RawArray(WAVE[None], mne.create_info(["ECG"], 250, "ecg"), verbose="error")
    raw.save(folder / "a_raw.fif", overwrite=True, verbose="error")
    (folder / "r.dat").write_bytes(WAVE.astype("<i2").tobytes())
    variables = {"ecg_mV": WAVE, "time_s": np.arange(200) / 250}
    events = [{"type": k, "key": "a", "t": 90 * n} for n, k in enumerate(["down", "up"] * 9)]
    device = {"column": ["nSeq", "A1"], "label": ["A1"], "sensor": ["ECG"], "sampling rate": 100}
    vhdr = (
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=r.dat\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=1\nSamplingInterval=4000\n"
        "[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\nCh1=Cz,,1,µV\n"
    )
    sounds = {
        f"a.{kind}": written(lambda f, k=kind: soundfile.write(f, WAVE / 99, 16000, format=k))
        for kind in ("wav", "flac", "mp3")
    }
    files = sounds | {
        "a.edf": edf,
        "r.hea": b"r 1 250 200\nr.dat 16x1:0+0 200(0)/mV 16 0 0 0 0 I\n",
        "a.vhdr": vhdr.encode(),
        "a_raw.fif.gz": gzip.compress((folder / "a_raw.fif").read_bytes(), mtime=0),
        "a.xdf": xdf(),
        "a.xlsx": workbook(),
        "a.npz": written(lambda file: np.savez(file, **variables)),
        "a.mat": written(lambda file: savemat(file, {"data": variables})),
        "timed.csv": table("# Units:= mV\ntime (s),ECG,marker", "{t},{x},{n}"),
        "muse.csv": table("timestamps,TP9,AF7,AF8,TP10", "{t},{x},{x},{x},{x}"),
        "openbci.txt": table("%OpenBCI\n%Sample Rate = 250 Hz", "{n}, {x}, {x}, {x}, {x}"),
        "watch.csv": table("Device,Watch6\nSample Rate,512 hertz\nUnit,µV", "{x}"),
        "plux.txt": table("# OpenSignals\n# " + json.dumps({"a": device}), "{n}\t{x}"),
        "pen.csv": table("time_ms,x,y,pressure", "{ms},{x},{n},1"),
        "presses.csv": table("rep,key,press_ms,release_ms", "1,a,{ms}0,{ms}9"),
        "keys.json": json.dumps(events).encode(),
        "scores.txt": table("claimed actual probe score", "1 {n} p{n} {x}"),
        "manifest.csv": b"person,session,path,start,stop\na,1,r.dat,0,1\na,2,r.dat,1,2\n",
    }
    return {name: (content, {}) for name, content in files.items()} | {
        "a.npy": (written(lambda f: np.save(f, WAVE)), {"modality": "ecg", "rate": 9, "unit": "V"}),
    }


def repacked(content, change):
    """A zip file whose members have passed through `change(name, content)`."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        parts = {name: change(name, old.read(name)) for name in old.namelist()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for name, part in parts.items():
            new.writestr(name, part)
    return file.getvalue()


def damaged(content, rng, longest=LONGEST):
    """With one to three faults. Within an archive, they may be a hundred times as long."""
    if content.startswith(b"\x1f\x8b"):
        return gzip.compress(damaged(gzip.decompress(content), rng, 100 * longest), 1)
    if content.startswith(b"PK"):
        hit = rng.choice(["sheet1", "sheet1", "styles", "workbook", "time"])
        return repacked(content, lambda n, p: damaged(p, rng, 100 * longest) if hit in n else p)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(content), rng.choice([100, 1000, 10_000])) + 1)
        kind, end, new = rng.randrange(6), at, b""
        wanted = rb"\d+" if kind < 2 else rb"<[^/][^<]*/>|(?m:^).+\n"
        found = re.compile(wanted).search(content, at, at + 2000)
        if kind < 2 and found:
            at, end, new = *found.span(), rng.choice(NUMBERS)
            end = at + len(new) if kind else end
        elif kind == 2:
            at, end, new = at & ~3, (at & ~3) + 4, rng.choice(WORDS)
        elif kind == 3:
            new = rng.choice(FILLERS) * rng.randrange(longest // 2)
        else:
            at, piece = (found.end(), found[0]) if kind == 4 and found else (at, content[at:][:16])
            end, new = at, piece * (longest // (len(piece) + 1))
        content = content[:at] + new + content[end:]
    return content


def read(path, options):
    if path.name == "scores.txt":
        return bc.datasets.read_scores(path)
    if path.name == "manifest.csv":
        return bc.Cohort.from_manifest(path)
    return bc.io.read_all(path, **options)


def cases(folder, seeds):
    """For each seed, a damaged file and its options. All formats are read whole first."""
    whole = samples(folder)
    for name, (content, options) in whole.items():
        (folder / name).write_bytes(content)
        read(folder / name, options)
    for seed in seeds:
        name, (content, options) = list(whole.items())[seed % len(whole)]
        (folder / name).write_bytes(damaged(content, random.Random(seed)))
        yield seed, folder / name, options
        (folder / name).write_bytes(content)


class TooCostly(BaseException):
    """No `Exception`, since the readers turn those into a refusal."""


@contextmanager
def at_most(calls, megabytes):
    """Stop the block after this many calls of functions, and check the memory that it took."""

    def count(frame, event, _):
        nonlocal calls
        if (calls := calls - event.endswith("call")) < 0:
            raise TooCostly(f"too many calls, in {frame.f_code.co_name}")

    tracemalloc.start()
    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < megabytes * 1e6


def main(count, first=0):
    """Print each case that takes over 2 s of CPU or 300 MB, or fails with no clear message."""
    import resource

    def stop(*_):
        raise TooCostly("over 2 s")

    def peak_megabytes():
        usage = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return usage / (1e6 if sys.platform == "darwin" else 1e3)

    signal.signal(signal.SIGPROF, stop)
    warnings.simplefilter("ignore")
    failures, slowest, baseline = 0, (0, None), None
    with tempfile.TemporaryDirectory() as folder:
        for seed, path, options in cases(Path(folder), range(first, first + count)):
            before, began = peak_megabytes(), time.process_time()
            baseline = baseline or before
            signal.setitimer(signal.ITIMER_PROF, 2)
            try:
                with suppress(bc.InputError):
                    read(path, options)
                if peak_megabytes() > max(before, baseline + 300):
                    raise TooCostly(f"{peak_megabytes() - baseline:.0f} MB")
            except (TooCostly, Exception) as error:
                failures += 1
                print(f"Seed {seed}, {path.name}, {path.stat().st_size} bytes: {error!r:.200}")
            signal.setitimer(signal.ITIMER_PROF, 0)
            slowest = max(slowest, (time.process_time() - began, f"seed {seed}, {path.name}"))
    print(f"{failures} of {count} cases failed. The slowest took {slowest[0]:.2f} s: {slowest[1]}.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
