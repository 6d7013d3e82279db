import os
import shutil
import unicodedata
from datetime import datetime
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pytest
import wfdb

import biochord as bc
from biochord.datasets import Cohort, Entry, chimeric
from biochord.datasets import manifest as manifests
from biochord.errors import ReadError

HEADER = "person,session,path,modality,rate,unit"
CLEAN = f"""{HEADER}
001,10,in/a.txt,ecg,62.5,mV
001,2,in/b.txt,ecg,62.5,mV
Zoë,1,in/é.txt,ecg,62.5,mV
"""
EXPECTED = [("001", "2", 1, 62.5), ("001", "10", 0, 62.5), ("Zoë", "1", 2, 62.5)]


@pytest.fixture
def cohort(tmp_path):
    """Reads a manifest beside recordings whose first sample tells them apart."""
    (tmp_path / "in").mkdir()
    for number, name in enumerate("abé"):
        np.savetxt(tmp_path / "in" / f"{name}.txt", number + np.sin(np.arange(500)), fmt="%.3f")

    def read(text, encoding="utf-8"):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        return Cohort.from_manifest(tmp_path / "m.csv")

    return read


def summary(cohort):
    return [(e.person, e.session, (s := e.load()["ecg"]).data[0, 0], s.rate) for e in cohort]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(",", ";").replace("62.5", "62,5").replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN, "cp1252"),
        (CLEAN.replace(HEADER, " Person , SESSION,Path,Modality,Rate (Hz),Unit"), "utf-8"),
        ("Our study, by person\n,,\n" + CLEAN.replace("\n", "\n,,,,,\n\n"), "utf-8"),
        (CLEAN.replace("/", "\\").replace("ecg", "ECG").replace(",", ", "), "utf-8"),
        (unicodedata.normalize("NFD", CLEAN), "utf-8"),
    ],
)
def test_as_people_save_it(cohort, text, encoding):
    assert summary(cohort(text, encoding)) == EXPECTED


def test_invisible_differences_and_grouped_digits(cohort):
    rows = ['Mary Ann,1,in/a.txt,ecg,"1,200.5",mV', "Mary\xa0 Ann,2,in/b.txt,ecg,1 200 Hz,mV"]
    found = summary(cohort("\n".join([HEADER, *rows])))
    assert found == [("Mary Ann", "1", 0, 1200.5), ("Mary Ann", "2", 1, 1200)]


def test_accents_in_file_names_from_macos(cohort, tmp_path):
    (tmp_path / "in/é.txt").rename(tmp_path / unicodedata.normalize("NFD", "in/é.txt"))
    assert summary(cohort(CLEAN)) == EXPECTED


def test_workbook(cohort, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["Our study"])
    sheet.append(HEADER.title().split(","))
    for row, (day, name) in enumerate([(10, "a"), (2, "b")], 3):
        sheet.append([1, datetime(2026, 3, day), f"in\\{name}.txt", "ecg", 62.5, "mV"])
        sheet.cell(row, 1).number_format = "000"
    book.save(tmp_path / "m.xlsx")
    found = summary(Cohort.from_manifest(tmp_path / "m.xlsx"))
    assert found == [("001", "2026-03-02", 1, 62.5), ("001", "2026-03-10", 0, 62.5)]


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("2026-10-1", "2026-9-30"),
        ("01/02/2026", "25/01/2026"),
        ("01/13/2026", "12/01/2025"),
        ("01.02.26", "05.01.26"),
        ("01/02/2026 rest", "25/01/2026 task"),
        ("01-Feb-26", '"Sunday, 25th January 2026"'),
        ("1 Feb 2026", "January 25 2026"),
        ("2026-01-01 1:00 PM", "2026-01-01 9:00 AM"),
        ("2026-01-01T08:00Z", "2026-01-01T09:00+02:00"),
    ],
)
def test_dates_sort_by_time(cohort, later, earlier):
    found = cohort(f"{HEADER}\np,{later},in/a.txt,ecg,50,mV\np,{earlier},in/b.txt,ecg,50,mV")
    assert [entry.name for entry in found] == ["in/b.txt (row 3)", "in/a.txt (row 2)"]


def test_lists_every_problem_by_row(cohort):
    rows = {
        ",1,in/a.txt,ecg,50,mV,0,1": "person is empty",
        "p,1,in/gone.txt,ecg,50,mV,,": "gone.txt",
        "q,03/04/2026,in/a.txt,ecg,50,mV,1,2": "ambiguous date",
        "r,1,in/a.txt,ekg,50,mV,2,3": "unknown modality",
        "s,1,in/a.txt,ecg,fast,mV,3,4": "rate must be",
        't,1,in/a.txt,ecg,"1,000",mV,4,5': "ambiguous",
        "u,1,in/b.txt,ecg,50,mV,9,2": "must come after",
        "v,1,s3://bucket/a.hea,ecg,50,mV,,": "no local file",
        "w,1,in/a.txt,ecg,50,mV,5,6,5": "more cells",
        "x,2026-02-30,in/a.txt,ecg,50,mV,6,7": "no valid date",
        "r,2026-01-01,in/a.txt,ecg,50,mV,7,8": "cannot be put in order",
        "R,2,in/a.txt,ecg,50,mV,8,9": "letter case",
    }
    with pytest.raises(ReadError) as error:
        cohort("\n".join([f"{HEADER},start,stop", *rows]))
    lines = str(error.value).splitlines()[1:]
    for row, (line, cause) in enumerate(zip(lines, rows.values(), strict=True), 2):
        assert line.startswith(f"  row {row}: ")
        assert cause in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("person,path\na,b", "no column 'session'"),
        (HEADER, "no recordings"),
        ("person;session;path;rate\np;1;in/a.txt;62,5\np;2;in/b.txt;1.250", "row 3: .*ambiguous"),
        ("person,session,path,Path\na,1,b,c", "more than one"),
        (f"{HEADER}\np,1,in/a.txt,ecg\np,1,in/a.txt,ecg", "row 3: .*row 2"),
    ],
)
def test_unusable_tables(cohort, text, cause):
    with pytest.raises(ReadError, match=cause):
        cohort(text)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_limits(cohort, monkeypatch, limit):
    monkeypatch.setattr(manifests, limit, 2)
    with pytest.raises(ReadError, match="limit"):
        cohort(CLEAN)


@pytest.mark.parametrize(
    "second", ["q,1,in/a.txt,0,4", "p,2,in/../in/a.txt,3,8", "q,1,in/copy.txt,,", "p,2,link.txt,,"]
)
def test_refuses_the_same_recording_twice(cohort, tmp_path, second):
    shutil.copy(tmp_path / "in/a.txt", tmp_path / "in/copy.txt")
    os.link(tmp_path / "in/a.txt", tmp_path / "link.txt")
    with pytest.raises(ReadError, match=r"row 3: .* same recording as row 2"):
        cohort(f"person,session,path,start,stop\np,1,in/a.txt,0,4\n{second}")


def test_refuses_a_wfdb_copy_under_another_header(cohort, tmp_path):
    for name in "xy":
        signal = np.sin(np.arange(500.0))[:, None]
        wfdb.wrsamp(name, 250, ["mV"], ["ECG"], signal, fmt=["16"], write_dir=str(tmp_path))
    with pytest.raises(ReadError, match="same recording"):
        cohort("person,session,path\np,1,x.hea\nq,1,y")


def test_separate_stretches_and_channels_are_fine(cohort):
    rows = ["p,1,in/a.txt,0,2,", "p,2,in/a.txt,2,4,", "p,2,in/a.txt,4,6,"]
    rows += ["q,1,in/b.txt,,,left", "r,1,in/b.txt,,,right"]
    assert len(cohort("\n".join(["person,session,path,start,stop,channels", *rows])).entries) == 5


def test_rows_join_by_path_or_attempt(cohort):
    rows = ["p,1,in/a.txt,ecg,50,mV,", "p,1,in/a.txt,eog,50,mV,"]
    rows += ["p,1,in/b.txt,ecg,50,mV,x", "p,1,in/é.txt,eeg,50,mV,x"]
    found = cohort("\n".join([f"{HEADER},attempt", *rows]))
    assert {entry.name: set(entry.load()) for entry in found} == {
        "in/a.txt (rows 2 + 3)": {"ecg", "eog"},
        "in/b.txt + in/é.txt (rows 4 + 5)": {"ecg", "eeg"},
    }


def test_loads_late_from_any_folder_and_after_a_trip_to_a_worker(cohort, tmp_path, monkeypatch):
    cohort(CLEAN)
    monkeypatch.chdir(tmp_path)
    joblib.dump(Cohort.from_manifest("m.csv"), tmp_path / "sent")
    monkeypatch.chdir(tmp_path / "in")
    received = joblib.load(tmp_path / "sent")
    assert summary(received) == EXPECTED
    (tmp_path / "in/b.txt").unlink()
    with pytest.raises(ReadError, match="row 3"):
        received.entries[0].load()


def test_fingerprint_follows_bytes_and_options_only(cohort, tmp_path):
    before = cohort(CLEAN).entries[0].fingerprint()
    assert cohort("Title\n" + CLEAN.replace("001", "002")).entries[0].fingerprint() == before
    assert cohort(CLEAN.replace("mV", "uV")).entries[0].fingerprint() != before
    (tmp_path / "in/b.txt").write_text("1\n2\n")
    assert cohort(CLEAN).entries[0].fingerprint() != before


def test_a_sensor_is_one_however_it_is_spelt_and_stays_with_its_sample(cohort):
    people = cohort(
        "person,session,path,modality,attempt,Sensor,stop,start\n"
        "ann,1,in/a.txt,ecg,x,Polar H10\nann,1,in/b.txt,gait,x,Lab\n"
        "ann,2,in/é.txt,ecg,, polarh10,1\nbob,1,in/é.txt,ecg,,,,2\n"
    )
    assert [entry.sensor for entry in people] == ["lab+polarh10", "polarh10", ""]
    ann = people.subset(["ann"])
    voices = Cohort(Entry("x", session, session, dict, sensor="mic") for session in "12")
    paired = chimeric({"ecg": ann, "voice": voices})
    assert [entry.sensor for entry in paired] == ["lab+polarh10+mic", "mic+polarh10"]


def test_further_columns_stay_text_and_stay_with_their_sample(cohort):
    rows = ["p,1,in/a.txt,ecg,x,007,", "p,1,in/b.txt,eog,x,007,replay", "p,2,in/é.txt,ecg,,8,"]
    found = cohort("\n".join(["person,session,path,modality,attempt,Room No.,attack", *rows]))
    assert [entry.extra for entry in (*found.attacks, *found)] == [
        {"room_no": "007", "attack": "replay"},
        {"room_no": "8", "attack": ""},
    ]


@pytest.mark.parametrize(
    "real", ["", "none", "Bonafide", "bona fide", "GENUINE", "real", "0", "0.0", "no", "FALSE", "-"]
)
def test_forgeries_are_held_apart(cohort, real):
    rows = [f"p,2026-01-01,in/a.txt,ecg,{real}", "p,forged,in/b.txt,ecg,1", "q,,in/é.txt,ecg,✓"]
    found = cohort("\n".join(["person,session,path,modality,Attack type", *rows]))
    assert (found.people, found.sessions("p")) == (["p"], ["2026-01-01"])
    assert [(entry.person, entry.attack) for entry in found.attacks] == [("p", "1"), ("q", "✓")]
    assert [entry.attack for entry in found.subset(["p"]).attacks] == ["1"]


@pytest.mark.parametrize("attempt", ["", "x"])
def test_a_forgery_may_repeat_a_real_row(cohort, attempt):
    sample = [f"in/a.txt,{modality},{attempt}," for modality in ("ecg", "eog")]
    cases = [("p,1", ""), ("p,1", "replay"), ("p,1", "loop"), ("p,2", "replay"), ("q,1", "replay")]
    rows = [f"{whose},{row}{kind}" for whose, kind in cases for row in sample]
    found = cohort("\n".join(["person,session,path,modality,attempt,attack", *rows]))
    assert [entry.name for entry in found] == ["in/a.txt (rows 2 + 3)"]
    assert sorted(entry.attack for entry in found.attacks) == ["loop", *["replay"] * 3]


def test_listing_opens_no_recording_and_copies_are_refused_before_use(
    cohort, tmp_path, monkeypatch
):
    for n in range(12):
        (tmp_path / f"in/{n}.txt").write_text(f"{n % 11:02}\n" * 9)
    opened, real = [], Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p.name) or real(p, *a, **k))
    people = cohort("person,session,path" + "".join(f"\n{n},1,in/{n}.txt" for n in range(12)))
    assert (people.sessions("3"), set(opened)) == (["1"], {"m.csv"})
    for used in (people, people.subset(["0", "11"])):
        with pytest.raises(ReadError, match=r"row 13: in/11.txt .* same recording as row 2"):
            bc.Authenticator(["ecg"], far=0.1).fit(used)


@pytest.mark.parametrize("session", ["n/a", "#N/A", "NA", "NaN", "-", "#REF!", "Ｎ／Ａ", "null"])  # noqa: RUF001
def test_a_missing_session_is_no_session(cohort, session):
    with pytest.raises(ReadError, match="row 3: session is empty or marked as missing"):
        cohort(f"person,session,path\np,1,in/a.txt\np,{session},in/b.txt")


def test_one_session_however_it_is_typed(cohort):
    rows = "person,session,path,attempt\np,1,in/a.txt,n/a\n{},{},in/b.txt,n/a"
    for person, session in [("p", "\uff11"), ("\uff50", "\u0661")]:
        assert (
            repr(cohort(rows.format(person, session))) == "Cohort(1 people, 1 sessions, 2 samples)"
        )
    for session in ("01", "1.0"):
        with pytest.raises(ReadError, match=f"session '{session}' may be '1' of row 2"):
            cohort(rows.format("p", session))
    with pytest.raises(ReadError, match="differs from 'p' of row 2"):
        cohort(rows.format("p.", 1))
    with pytest.raises(ReadError, match="person '#N/A' marks a missing value"):
        cohort(rows.format("#N/A", 1))
    with pytest.raises(bc.InputError, match="marks a missing value"):
        Cohort.from_samples([("p", "n/a", {})])
