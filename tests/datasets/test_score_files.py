import numpy as np
import pandas as pd
import pytest

from biochord import metrics
from biochord.datasets import read_scores, write_csv
from biochord.errors import InputError

FOUR = "01 01 p 0.9\n02 01 p -0.25\n01 02 q nan\n02 02 q 0.75\n"
TABLE = "claimed,actual,probe,score\n" + FOUR.replace(" ", ",").replace("nan", "")
MATRIX = ",01,02\n01,0.9,-0.25\n02,,0.75\n"
SCORES, GENUINE = [0.9, -0.25, np.nan, 0.75], [True, False, False, True]


@pytest.fixture
def save(tmp_path):
    def write(text, name="face.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        FOUR,
        "# claimed real probe score\n\n" + FOUR.replace(" ", "  \t").replace("\n", " \r\n"),
        "".join(f"{line[:3]}model {line[3:]}\n" for line in FOUR.splitlines()),
        TABLE,
        "\ufeffOur scores\n\n"
        + TABLE.upper().replace(",", ";").replace(".", ",").replace("SCORE", "Score"),
        TABLE.replace("claimed,actual,probe", "bio_ref_subject_id,probe_subject_id,probe_key"),
        MATRIX,
        MATRIX.replace(",", ";").replace(".", ","),
    ],
)
def test_layouts_with_people(save, text):
    table = read_scores(save(text))
    assert list(table) == ["claimed", "actual", "probe", "genuine", "face"]
    assert table["claimed"].tolist() == ["01", "02", "01", "02"]
    assert table["actual"].tolist() == ["01", "01", "02", "02"]
    assert table["genuine"].tolist() == GENUINE
    np.testing.assert_array_equal(table["face"], SCORES)


@pytest.mark.parametrize(
    "text",
    [
        "1 0.9\n-1 -0.25\n-1 nan\n1 0.75",
        "1.000e+00,0.9\n0.000e+00,-0.25\n0.000e+00,\n1.000e+00,0.75",
        "genuine 0,9\nimpostor -0,25\nimpostor NA\ngenuine 0,75",
        "Score;Label\n0,9;TRUE\n-0,25;FALSE\n;FALSE\n0,75;TRUE",
        "0.9 -0.25\nnan 0.75",
        "x x 0 0.9\nx y 0 -0.25\nx y 0 nan\nx x 0 0.75",
    ],
)
def test_layouts_without_people(save, text):
    table = read_scores(save(text))
    assert table["genuine"].tolist() == (table["claimed"] == table["actual"]).tolist() == GENUINE
    np.testing.assert_array_equal(table["face"], SCORES)


def test_lists_pair_up_by_name(save):
    files = save("score\n1,5\n2\n", "a_impostor.txt"), save("x 7\n", "a_genuine.txt")
    table = read_scores(*files, {"b": ([9], [3, 4])})
    assert table[["genuine", "a", "b"]].to_numpy().tolist() == [[1, 7, 9], [0, 1.5, 3], [0, 2, 4]]
    assert "no people" in table.attrs["caveats"][0]


def test_joins_by_trial_and_not_by_order(save):
    other = "02 02 q 8\n01 02 q 1\n03 02 q 2\n01 01 p 9\n"
    table = read_scores(save(FOUR, "a/dev.txt"), save(other, "b/dev.txt"))
    np.testing.assert_array_equal(table["a/dev"], [*SCORES, np.nan])
    np.testing.assert_array_equal(table["b/dev"], [9, np.nan, 1, 8, 2])


def test_our_own_scores(tmp_path):
    ids = {"fold": 0, "claimed": ["=1+1", "NA"], "actual": "=1+1", "probe": "a.edf (row 2)"}
    frame = pd.DataFrame(ids | {"eeg": [2, 1], "ecg": [3, np.nan], "fused": 1.0})
    write_csv(frame.assign(accepted=1, eeg_accepted=0), tmp_path / "scores.csv")
    table = read_scores(tmp_path / "scores.csv")
    assert list(table)[4:] == ["eeg", "ecg"]
    assert table["claimed"].tolist() == ["=1+1", "NA"]
    pd.testing.assert_frame_equal(table, read_scores(frame))


def test_distances_are_pointed_out_until_declared():
    distances = {"iris": 1 - np.eye(3)}
    with pytest.warns(metrics.DistanceWarning, match="iris looks like distances"):
        read_scores(distances)
    assert read_scores(distances, distances=["iris"])["iris"].min() == -1
    with pytest.raises(InputError, match="choose from iris"):
        read_scores(distances, distances="face")


def test_failure_codes_are_pointed_out_until_declared():
    scores = np.random.default_rng(0).random((6, 6)) + np.eye(6)
    scores[0] = -1
    assert "failure code" in read_scores(scores).attrs["caveats"][0]
    table = read_scores({"a": scores, "b": scores}, failure_codes={"a": [-1]})
    assert table[["a", "b"]].isna().sum().tolist() == [6, 0]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["\n"], "empty|no scores"),
        (["0.5\n0.7\n"], "single list"),
        ([FOUR + "\n01 02 r oops\n"], "row 6: 'oops'"),
        ([FOUR + "01 02\n"], "row 5"),
        ([FOUR + "01 02 r 1 2 3\n"], "line 5"),
        (["1 0.5\n2 0.7\n1 0.1"], "row 2: '2' is no label"),
        ([MATRIX + ",1,2\n"], "row 4: the actual id is empty"),
        (["a a p 1\n"], "both kinds"),
        (["u1 - bonafide 3.5\nu2 A01 spoof -2.5\n"], "spoof detector"),
        (["11 21 target\n11 31 nontarget\n"], "lists trials but no scores"),
        (["label;score\n1;1,234\n0;12\n"], "thousands"),
        (["claimed,actual,label,score\na,a,1,1\na,b,1,0\n"], "contradicts"),
        ([FOUR, FOUR.replace("p", "x").replace("q", "y")], "shares no trial"),
        ([FOUR, FOUR + "01 01 p 0.8\n"], "different number of times"),
        (["1 5\n0 1\n0 2", "0 1\n1 5\n0 2"], "by position"),
    ],
)
def test_refusals_name_the_file(save, texts, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_scores(*(save(text, f"s{number}.txt") for number, text in enumerate(texts)))
    assert "s0.txt" in str(error.value)


def eer(table, system):
    return metrics.eer(table[system][table["genuine"]], table[system][~table["genuine"]])


def test_bobs_files(data):
    folder = data / "score-files/bob.bio.base"
    table = read_scores(folder / "dev-4col.txt", folder / "dev-5col.txt")
    assert (table["genuine"].sum(), len(table)) == (390, 910)
    assert eer(table, "dev-4col") == eer(table, "dev-5col") == pytest.approx(0.067308, abs=5e-7)

    table = read_scores({"s": folder / "scores-cmc-4col.txt"})
    curve = metrics.cmc(table["s"], table["claimed"], table["actual"], table["probe"])
    assert curve[:5] == pytest.approx([0.76, 0.89, 0.96, 0.98, 1])

    table = read_scores(folder / "vuln/scores-dev.csv")
    kinds = table.groupby(["genuine", "attack"]).size().to_dict()
    assert kinds == {(True, ""): 5000, (False, ""): 5000, (False, "pai"): 5000}

    with pytest.warns(metrics.DistanceWarning):
        table = read_scores(folder / "scores-nonorm-dev")
        assert eer(table, "scores-nonorm-dev") == pytest.approx(0.84, abs=0.005)


def test_label_files_and_pyeers_lists(data):
    table = read_scores(data / "score-files/bob.measure/dev-1.txt")
    assert table["dev-1"].isna().groupby(table["genuine"]).sum().tolist() == [26, 28]
    table = read_scores(*(data / "score-files/pyeer").glob("exp3_*"))
    assert eer(table, "exp3") == pytest.approx(0.117023, abs=5e-7)


SPEAKERS = [("a/1", "b/2", 0, -0.25), ("a/1", "a/2", 1, 0.9), ("b/1", "b/2", 1, 0.75)]
SPEAKERS += [("b/1", "a/2", 0, 0.125)]


def trials(form):
    rows = (
        form.format(
            enrol=enrol, test=test, flag=flag, word="non" * (not flag) + "target", score=score
        )
        for enrol, test, flag, score in SPEAKERS
    )
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize(("separator", "case"), [(" ", str), (",", str.upper), ("\t", str)])
@pytest.mark.parametrize(
    "texts",
    [
        [trials("{enrol} {test} {score} {word}")],
        [trials("{enrol} {test} {flag} {score}")],
        [trials("{flag} {enrol} {test} {score}")],
        [trials("{enrol} {test} bonafide {word} {score}")],
        ["enroll test score target\n" + trials("{enrol} {test} {score} {word}")],
        [
            trials("{enrol} {test} {score}"),
            "".join(trials("{enrol} {test} {word}").splitlines(True)[::-1]),
        ],
        [trials("{flag} {enrol} {test}"), trials("{enrol} {test} {score}")],
        [
            "spk filename cm-score asv-score\n" + trials("{enrol} {test} - {score}"),
            "spk filename cm-label asv-label\n" + trials("{enrol} {test} bonafide {word}"),
        ],
    ],
)
def test_layouts_of_speaker_toolkits(save, texts, separator, case):
    files = (save(case(text).replace(" ", separator), f"{n}.txt") for n, text in enumerate(texts))
    table = read_scores(*files)
    assert table.iloc[:, 4:].squeeze().tolist() == [-0.25, 0.9, 0.75, 0.125]
    assert table["genuine"].tolist() == [False, True, True, False]
    assert "".join(table["claimed"] + table["actual"]).lower() == "abaabbba"


@pytest.mark.parametrize("form", ["{score} {word}", "bonafide {word} {score}", "{score},{flag}"])
def test_no_trial_is_taken_for_a_header(save, form):
    table = read_scores(save(trials(form)))
    assert table[["genuine", "face"]].to_numpy().tolist() == [[*row[2:]] for row in SPEAKERS]


def test_scores_and_their_list_of_trials_must_agree(save):
    scores, listed = trials("{enrol} {test} {score}"), trials("{enrol} {test} {word}")
    with pytest.raises(InputError, match="list of trials as a further file"):
        read_scores(save(scores))
    with pytest.raises(InputError, match="row 5: the list of trials lacks"):
        read_scores(save(scores + "a/1 c/1 0.5\n"), save(listed, "trials"))
    table = read_scores(save(scores), save(listed + "a/1 a/3 target\n", "trials"))
    np.testing.assert_array_equal(table["face"][table["genuine"]], [0.9, 0.75, np.nan])


@pytest.mark.parametrize(
    "text", ["ann ann p 1\nann bob q 0\nBob bob q 1\n", ",ann,Bob\nann,1,0\nbob,0,1\n"]
)
def test_ids_that_differ_only_in_case_are_refused(save, text):
    with pytest.raises(InputError, match=r"row 3: the id '[bB]ob' differs from '[bB]ob'"):
        read_scores(save(text))


BOB = "claimed,actual,probe,probe_attack_type,score\n" + FOUR.replace(" ", ",")
BOB = BOB.replace(",p,", ",p,,").replace(",q,", ",q,Bona fide,")


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        ([BOB + "01,01,r,print,0.99\n"], "print"),
        (["01 attack/print r 0.99\n" + FOUR], "print"),
        ([FOUR + "01 attack r 0.99\n"], "attack"),
        ([TABLE, "Claimed;Probe;Attack;SCORE\n01;r;A07;0,99\n"], "A07"),
        ([FOUR, "01 01 p 0.9\n01 attack/print r 0.99\n"], "print"),
    ],
)
def test_attacks_follow_the_real_trials(save, texts, kind):
    table = read_scores(*map(save, texts, ["face.txt", "face-spoof.txt"]))
    assert list(table) == ["claimed", "actual", "probe", "genuine", "attack", "face"]
    assert table.iloc[4:].to_numpy().tolist() == [["01", f"attack/{kind}", "r", False, kind, 0.99]]
    pd.testing.assert_frame_equal(table[:4].drop(columns="attack"), read_scores(save(FOUR)))


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        ([trials("{enrol} {test} {score} {word}") + "a/1 x/9 0.99 spoof\n" * 9], "spoof"),
        ([trials("{enrol} {test} bonafide {word} {score}") + "a/1 x/9 A07 spoof 0.99\n"], "A07"),
        (
            [
                trials("{enrol} {test} {score}") + "a/1 x/9 0.99\n",
                trials("{enrol} {test} bonafide {word}") + "a/1 x/9 A07 spoof\n",
            ],
            "A07",
        ),
    ],
)
def test_spoof_labels_of_speaker_toolkits(save, texts, kind):
    table = read_scores(*map(save, texts, ["voice.txt", "trials"]))
    assert table["voice"][:4].tolist() == [-0.25, 0.9, 0.75, 0.125]
    assert table.iloc[-1].tolist() == ["a", f"attack/{kind}", "x/9", False, kind, 0.99]


def test_each_file_of_attacks_finds_its_system(save):
    real = [save(FOUR, f"{name}.txt") for name in ("face", "iris")]
    iris = save("02 attack s 3\n01 attack r 4\n", "iris_spoof.txt")
    table = read_scores(iris, save("01 attack r 2\n", "face_spoof.txt"), *real)
    np.testing.assert_array_equal(table[["face", "iris"]][4:], [[2, 4], [np.nan, 3]])
    with pytest.raises(InputError, match=r"whose\.txt has attacks but no impostor"):
        read_scores(*real, save("01 attack r 2\n", "whose.txt"))
    with pytest.raises(InputError, match="row 3: this is no attack"):
        read_scores(real[0], save("claimed,attack,score\n01,A07,1\n01,,2\n", "more.txt"))


def test_a_third_list_holds_attacks_which_are_no_impostors(save):
    lists = {"genuine": "2\n", "impostor": "1\n", "spoof": "3\n" * 9}
    table = read_scores(*(save(text, f"a_{kind}.txt") for kind, text in lists.items()))
    pd.testing.assert_frame_equal(table, read_scores({"a": ([2], [1], [3] * 9)}))
    assert table["attack"].tolist() == ["", ""] + ["attack"] * 9
    assert "distances" not in " ".join(table.attrs["caveats"])


UTTERANCES = [f"voxceleb1/id1000{n // 2}/x/{n}.wav" for n in range(4)]
TRIALS = [(UTTERANCES[a], UTTERANCES[b]) for a, b in [(0, 1), (0, 2), (2, 1), (2, 3)]]


def test_wespeakers_normalised_scores(save):
    kinds = ["target", "nontarget", "nontarget", "target"]
    rows = zip(TRIALS, [4.5, -1.25, 0.5, 3.0], kinds, strict=True)
    text = "".join(f"{a} {b} {score} {kind} 21.5 19.25 0.21 0.33\n" for (a, b), score, kind in rows)
    table = read_scores(save(text))
    assert (table["face"].tolist(), table["genuine"].tolist()) == ([4.5, -1.25, 0.5, 3], GENUINE)


@pytest.mark.parametrize("line", ["{} {} {}\n", "{}\n"])
def test_voxsrc(save, line):
    scores = [0.9, 0.25, 0.5, 0.75]
    listed = "".join(f"{same:d} {a} {b}\n" for same, (a, b) in zip(GENUINE, TRIALS, strict=True))
    scored = "".join(line.format(s, *pair) for s, pair in zip(scores, TRIALS, strict=True))
    table = read_scores(save(scored), save(listed, "trials.txt"))
    assert (table["face"].tolist(), table["genuine"].tolist()) == (scores, GENUINE)
    assert table["actual"].tolist() == ["id10000", "id10001", "id10000", "id10001"]
