import csv
import json
from io import StringIO

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from biochord.errors import InputError
from biochord.io import keystrokes_from_events, read, read_all
from biochord.io.keys import key_code


def events(script, **extra):
    """`+a` is a press and `-a` a release, each 100 ms after the last."""
    return [
        {"type": "keydown" if step[0] == "+" else "keyup", "key": step[1:], "t": 100 * i} | extra
        for i, step in enumerate(script.split())
    ]


@pytest.mark.parametrize(
    ("script", "keys", "press", "release"),
    [
        ("+a +a +a -a", ["KeyA"], [0], [3]),
        ("+Shift +A -Shift -a", ["ShiftLeft", "KeyA"], [0, 1], [2, 3]),
        ("+a +b -b +a -a", ["KeyA", "KeyB", "KeyA"], [0, 1, 3], [np.nan, 2, 4]),
        ("-Enter +! -1", ["Digit1"], [0], [1]),
        ("", [], [], []),
    ],
    ids=["held", "shifted", "lost release", "release first", "nothing"],
)
def test_presses_pair_by_physical_key(script, keys, press, release):
    typed = keystrokes_from_events(events(script))
    assert typed.keys == keys
    assert_allclose([typed.press * 10, typed.release * 10], [press, release])


def test_the_repeat_flag_tells_a_lost_release_from_a_held_key():
    typed = keystrokes_from_events(events("+l +l -l", repeat=False))
    assert_allclose(typed.release, [np.nan, 0.2])


@pytest.mark.parametrize("mark", [{"keyCode": 229}, {"isComposing": True}, {"key": "Unidentified"}])
def test_input_methods_are_marked(mark):
    assert keystrokes_from_events(events("+a -a", **mark)).keys == ["Process"]


@pytest.mark.parametrize("fault", [{"t": "soon"}, {"t": float("nan")}, {"t": None}])
def test_a_bad_event_is_named_by_number_only(fault):
    with pytest.raises(InputError, match="event 2") as caught:
        keystrokes_from_events([*events("+a"), events("+secret")[0] | fault])
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("kind", ["", None, "keyupp", "secret"])
def test_a_key_with_a_spoilt_type_is_not_skipped(write, refused, kind):
    log = events("+a -a +b -b")
    log[1]["type"] = kind
    with pytest.raises(InputError, match="event 2 has a key, but an empty or unknown type"):
        keystrokes_from_events(log)
    for text in (json.dumps(log), as_table(log, ",")):
        assert "secret" not in refused(write("keys.txt", text), "row 2 .* unknown type")


@pytest.mark.parametrize(
    ("kind", "key"),
    [("keypress", "a"), ("input", "a"), ("mousedown", "left"), ("marker", "trial 1"), ("", "")],
)
def test_events_that_are_no_press_or_release_are_skipped(write, kind, key):
    log = [*events("+a -a"), {"type": kind, "key": key, "t": 50}]
    from_table = read(write("keys.csv", as_table(log, ",")))["keystroke"]
    for typed in (keystrokes_from_events(log), from_table):
        assert (typed.keys, typed.release.tolist()) == (["KeyA"], [0.1])


def as_table(rows, separator):
    text = StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    text=st.text("aZ1 #,;\"'", min_size=2, max_size=12),
    form=st.sampled_from(["json", "wrapped", "jsonl", "events", "presses", "presses.json"]),
    separator=st.sampled_from(",;\t"),
    per_second=st.sampled_from([1, 1000]),
)
def test_every_form_reads_the_same(write, text, form, separator, per_second):
    times = np.arange(len(text))[:, None] * 0.25 + [0, 0.125]
    presses = [
        {"Key": key, "Press Time": down, "Release Time": up}
        for key, (down, up) in zip(text, ((times + 5) * per_second).tolist(), strict=True)
    ]
    log = [
        {"type": kind, "key": row["Key"], "timeStamp": row[column]}
        for row in presses
        for kind, column in (("keydown", "Press Time"), ("keyup", "Release Time"))
    ]
    content = {
        "json": json.dumps(log, indent=1),
        "wrapped": json.dumps({"browser": "any", "events": log}),
        "jsonl": "\n".join(map(json.dumps, log)),
        "events": as_table(log, separator),
        "presses": "A title\n\n" + as_table(presses, separator),
        "presses.json": json.dumps(presses),
    }
    typed = read(write("typing.txt", content[form]))["keystroke"]
    assert typed.keys == [key_code(key) for key in text]
    assert_allclose(np.c_[typed.press, typed.release], times)


def test_sentences_come_together_or_apart(write):
    rows = [(1, 0, 80, '"', 222), (1, 200, 150, "a", 65), (2, 9000, 9090, " ", 32)]
    path = write(
        "5_keystrokes.txt",
        "PARTICIPANT_ID\tTEST_SECTION_ID\tPRESS_TIME\tRELEASE_TIME\tLETTER\tKEYCODE\n"
        + "".join(
            f"5\t{part}\t{down + 15 * 10**11}\t{up + 15 * 10**11}\t{letter}\t{code}\n"
            for part, down, up, letter, code in rows
        ),
    )
    whole = read(path)["keystroke"]
    assert whole.keys == ["Quote", "KeyA", "Space"]
    assert_allclose(whole.release, [0.08, np.nan, 9.09])
    assert [len(sample["keystroke"]) for sample in read_all(path)] == [2, 1]
    assert read(path, channels=2)["keystroke"].keys == read(path, start=5)["keystroke"].keys


def test_a_sample_without_presses_has_no_number(write, refused):
    path = write("a.csv", "user,key,type,t\n1,a,up,0\n2,a,down,0\n2,a,up,90\n")
    assert read(path, channels=1)["keystroke"].keys == ["KeyA"]
    refused(path, "1 to 1", channels=2)


@pytest.mark.parametrize("clock", ["time_s", "Elapsed (s)", "Zeit [s]"])
def test_a_stated_unit_counts_for_more_than_the_holds(write, clock):
    path = write("a.csv", f"key,type,{clock}\na,down,0\na,up,1.5\n")
    assert read(path)["keystroke"].release.tolist() == [1.5]


def test_a_timing_table_has_a_sample_in_each_row(write, refused):
    path = write("a.csv", "rep;H.q;UD.q.x;H.x\n1;0,1;0,2;0,15\n2;0,12;-0,02;0,1\n")
    refused(path, "holds 2")
    refused(path, "1 to 2", channels=3)
    refused(path, "not ecg", modality="ecg")
    typed = read(path, channels=2)["keystroke"]
    assert typed.keys is None
    assert_allclose([typed.press, typed.release], [[0, 0.1], [0.12, 0.2]])
    assert "H.q" not in refused(write("b.csv", "H.q,DD.q.x,H.x\n0.1,oops,0.1\n"), "no number")


def test_totals_below_a_table_are_no_typing(write):
    presses = "key,press,release\na,0,90\nb,200,310\nTotal,200,400\n"
    assert read(write("a.csv", presses))["keystroke"].keys == ["KeyA", "KeyB"]
    timings = "user,H.q,DD.q.x,H.x\nSum,0.1,0.2,0.1\nSum,0.2,0.3,0.1\n"
    assert len(read_all(write("b.csv", timings))) == 2
    assert len(read_all(write("c.csv", timings + "Total:,0.3,0.5,0.2\nMean,0.15,0.25,0.1\n"))) == 2


def test_bad_json_is_named(write, refused):
    refused(write("a.json", json.dumps(events("+a -a"))[:-9]), "truncated")
    refused(write("a.json", '{"name": "settings"}'), "no type|no list of key events")
    refused(write("a.json", "[]"), "no list of key events")


PYNPUT = ["'T'", "','", "Key.space", '"\'"', "'\\\\'", "<65>"]
LOGGERS = {
    "pynput": (
        "time|key|event",
        lambda t, key, down: f"{1.7e9 + t}|{key}|{'press' * down or 'release'}",
    ),
    "clock": ("Date Time|key|action", lambda t, key, down: f"{clock(t)}|{key}|{'ud'[down]}"),
    "one is down": ("time|key|action", lambda t, key, down: f"{t}|{key}|{down:d}"),
    "zero is down": ("ms|key|action", lambda t, key, down: f"{1000 * t}|{key}|{1 - down}"),
    "flag": ("key|pressed|t", lambda t, key, down: f"{key}|{down}|{t}"),
    "tk": ("type|key|time", lambda t, key, down: f"Key{'Press' * down or 'Release'}|{key}|{t}"),
    "no header": ("", lambda t, key, down: f"{t}|{key}|{'DOWN' * down or 'UP'}"),
    "no header, clock": (
        "",
        lambda t, key, down: f"{clock(t)}|{'press' * down or 'release'}|{key}",
    ),
}


def clock(seconds):
    moment = np.datetime64("2026-03-04T23:59:59.500") + np.timedelta64(int(1000 * seconds), "ms")
    return str(moment).replace("T", " ")


@pytest.mark.parametrize("logger", LOGGERS)
@pytest.mark.parametrize(("separator", "case"), [(",", str), (";", str.upper), ("\t", str.lower)])
def test_what_key_loggers_write(write, logger, separator, case):
    header, line = LOGGERS[logger]
    rows = [
        line(n / 4 + (not down) / 8, key if down else key.lower(), down)
        for n, key in enumerate(PYNPUT)
        for down in (True, False)
    ]
    text = case("\r\n".join([header, *rows]).replace("|", separator))
    typed = read(write("keys.txt", text))["keystroke"]
    assert typed.keys == ["KeyT", "Comma", "Space", "Quote", "Backslash", "KeyA"]
    assert_allclose([typed.press, typed.release], np.arange(6) / 4 + [[0], [1 / 8]], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "0.0 't' PRESS\n0.1 't' RELEASE\n0.3 ' ' PRESS\n0.4 ' ' RELEASE\n",
        "2026-03-04 10:00:00,000 - t pressed\n2026-03-04 10:00:00,100 - t released\n"
        "2026-03-04 10:00:00,300 - space pressed\n2026-03-04 10:00:00,400 - space released\n",
        "0,84,1\n100,84,0\n300,32,1\n400,32,0\n",
        "t,0,100\nspace,300,400\n",
        "key,press,release\nt,23:59:59.8,23:59:59.9\nspace,00:00:00.1,00:00:00.2\n",
        "\n".join(
            json.dumps({"event_type": kind, "scan_code": 20, "name": name, "time": 1.7e9 + t})
            for kind, name, t in zip(
                ["down", "up"] * 2, ["T", "t", "space", "space"], [0, 0.1, 0.3, 0.4], strict=True
            )
        ),
    ],
)
def test_further_logs(write, text):
    typed = read(write("keys.txt", text), "keystroke")["keystroke"]
    assert typed.keys == ["KeyT", "Space"]
    assert_allclose([typed.press, typed.release], [[0, 0.3], [0.1, 0.4]], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "user,key,press,release\n1,a,0,90\n2,b,0,80\n2,c,secret,200\n",
        "user,key,type,t\n1,a,down,0\n2,a,down,0\n2,a,up,secret\n",
        "user,key,type,t\n1,a,down,0\n2,a,down,0\n2,,up,90\n",
        "H.a,DD.a.b,H.b\n0.1,0.2,0.1\n0.1,0.2,0.1\n0.1,secret,0.1\n",
    ],
)
def test_a_faulty_cell_is_named_by_its_row_only(write, refused, text):
    assert "secret" not in refused(write("a.csv", text), "row 3 of the data")


def test_a_signal_with_markers_of_presses_is_no_typing(write):
    rows = "".join(f"{n / 250},{n % 7},{'press' * (n % 9 == 0)}\n" for n in range(99))
    assert list(read(write("a.csv", f"time,ecg (mV),event\n{rows}"))) == ["ecg"]
