import shutil

import mne
import numpy as np
import pytest
from mne_bids import BIDSPath, write_raw_bids

from biochord.datasets import scan
from biochord.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("bids"), np.random.default_rng(0)
    for person in ("01", "02"):
        for day, session in enumerate(("pre", "post"), 1):
            info = mne.create_info(["Cz", "E7", "chest", "Pz"], 100, ["eeg", "eeg", "ecg", "misc"])
            raw = mne.io.RawArray(rng.normal(0, 2e-5, (4, 300)), info, verbose=False)
            raw.set_meas_date(1.7e9 + 86400 * day)
            raw.info["bads"] = ["Cz"] * (person == "02")
            raw.info["subject_info"] = {"sex": int(person)}
            path = BIDSPath(person, session, "rest", root=root)
            write_raw_bids(raw, path, format="EDF", allow_preload=True, verbose="error")
    return root


def test_a_folder_that_mne_bids_wrote(study, tmp_path):
    cohort = scan(study, None, tmp_path / "m.csv")
    assert [(e.person, e.session, e.extra["task"], e.extra["sex"]) for e in cohort] == [
        (person, session, "rest", sex)
        for person, sex in (("01", "M"), ("02", "F"))
        for session in ("1-pre", "2-post")
    ]
    first, last = cohort.entries[0].load(), cohort.entries[-1].load()
    assert {name: s.channels for name, s in last.items()} == {"eeg": ["Cz", "E7"], "ecg": ["chest"]}
    assert np.isnan(last["eeg"].data).mean(axis=1).tolist() == [1, 0]
    assert first["eeg"].data.std() == pytest.approx(20, rel=0.1)


def test_a_pattern_passes_over_the_sidecars(study, tmp_path):
    cohort = scan(study, "sub-{person}/ses-{session}/**/*", tmp_path / "m.csv")
    assert [entry.name.split()[0][-8:] for entry in cohort] == ["_eeg.edf"] * 4


def test_a_bids_folder_without_recordings_is_named(tmp_path):
    (tmp_path / "sub-01/ses-1").mkdir(parents=True)
    (tmp_path / "sub-01/ses-1/sub-01_ses-1_scans.tsv").write_text("filename\n")
    with pytest.raises(InputError, match="BIDS folder, but has no recording"):
        scan(tmp_path, None, tmp_path / "m.csv")


def test_the_hidden_files_of_macos_are_passed_over(study, tmp_path):
    root = shutil.copytree(study, tmp_path / "copy")
    for path in list(root.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7" + bytes(99))
    # A table applies to the folders below it too, where the hidden file is then the nearest.
    table = next(root.rglob("sub-02_ses-pre*channels.tsv"))
    table.rename(table.parents[1] / table.name)
    samples = [entry.load() for entry in scan(root, None, tmp_path / "m.csv")]
    assert [np.isnan(sample["eeg"].data).any() for sample in samples] == [False, False, True, True]
