import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from biochord import datasets
from biochord.datasets import Cohort, public
from biochord.errors import InputError, ReadError


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server that stands in for every publisher."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    def publish(name, content):
        (tmp_path / "www" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "www" / name).write_bytes(content)
        return hashlib.sha256(content).hexdigest()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "www")) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{web.server_port}"
        monkeypatch.setattr(public, "PHYSIONET", url)
        monkeypatch.setattr(public, "LIBRISPEECH", f"{url}/test-clean.tar.gz")
        monkeypatch.setattr(public, "CMU", f"{url}/DSL-StrongPasswordData.csv")
        monkeypatch.delenv("BIOCHORD_DATA", raising=False)
        monkeypatch.setenv("BIOCHORD_DOWNLOADS", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(publish=publish, requests=requests, cache=tmp_path / "cache")
        web.shutdown()


def publish_database(site, name, files):
    lines = []
    for file in files:
        header = b"rec_1 1 500 2\nrec_1.dat 16 200 12 0 0 0 0 ECG I\n"
        content = header if file.endswith(".hea") else file.encode()
        lines.append(f"{site.publish(f'{name}/1.0.0/{file}', content)} {file}\n")
    site.publish(f"{name}/1.0.0/SHA256SUMS.txt", "".join(lines).encode())


@pytest.mark.parametrize(
    ("load", "name", "wanted", "unwanted"),
    [
        (datasets.eegmat, "eegmat", ["Subject00_1.edf", "Subject00_2.edf"], "../Subject01_1.edf"),
        (datasets.eegmmidb, "eegmmidb", ["S001/S001R01.edf"], "S001/S001R03.edf"),
        (datasets.ecg_id, "ecgiddb", ["Person_01/rec_1.hea", "Person_01/rec_1.dat"], "RECORDS"),
    ],
)
def test_physionet_downloads_what_is_needed_once(site, capsys, load, name, wanted, unwanted):
    publish_database(site, name, [*wanted, unwanted])
    assert len(load().people) == len(load().people) == 1
    assert site.requests == [f"/{name}/1.0.0/{file}" for file in ["SHA256SUMS.txt", *wanted]]
    assert ["Downloading" in bar for bar in capsys.readouterr().err.split("\n")] == [True, False]


def test_a_damaged_download_is_not_kept_and_can_be_retried(site):
    files = ["Subject00_1.edf", "Subject00_2.edf"]
    publish_database(site, "eegmat", files)
    site.publish("eegmat/1.0.0/Subject00_2.edf", b"damaged")
    with pytest.raises(ReadError, match=r"Subject00_2\.edf .* checksum"):
        datasets.eegmat()
    assert sorted(p.name for p in (site.cache / "eegmat").iterdir()) == ["SHA256SUMS.txt", files[0]]
    publish_database(site, "eegmat", files)
    assert datasets.eegmat().sessions("Subject00") == ["1", "2"]


def test_a_missing_address_says_what_to_do(site):
    with pytest.raises(ReadError, match="pass its folder"):
        datasets.eegmat()
    with pytest.raises(InputError, match="pass its folder"):
        datasets.heartprint()


def test_only_the_expected_plain_files_leave_an_archive(site, monkeypatch, tmp_path):
    packed, good = io.BytesIO(), "LibriSpeech/test-clean/1/2/1-2-0.flac"
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in (good, "../../outside.flac", str(tmp_path / "outside.flac")):
            member = tarfile.TarInfo(name)
            member.size = 4
            tar.addfile(member, io.BytesIO(b"fLaC"))
        link = tarfile.TarInfo("LibriSpeech/test-clean/1/2/1-2-1.flac")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
    checksum = site.publish("test-clean.tar.gz", packed.getvalue())
    monkeypatch.setattr(public, "LIBRISPEECH_CHECKSUM", checksum)
    assert datasets.librispeech().people == datasets.librispeech().people == ["1"]
    assert list(tmp_path.rglob("*.flac")) == [site.cache / "librispeech" / good]
    assert len(site.requests) == 1


def test_cmu_download(site, monkeypatch):
    table = b"subject,sessionIndex,rep,H.a,DD.a.b,UD.a.b,H.b\ns1,1,1,0.1,0.25,0.15,0.5\n"
    monkeypatch.setattr(public, "CMU_CHECKSUM", site.publish("DSL-StrongPasswordData.csv", table))
    typed = datasets.cmu_keystroke().samples("s1")[0]["keystroke"]
    assert (typed.press.tolist(), typed.release.tolist()) == ([0, 0.25], [0.1, 0.75])


def test_copies_in_a_published_set_are_left_out(tmp_path):
    files = {"1/001": "1", "2/001": "1", "1/002": "2", "1/003": "2", "2/003": "3"}
    for folder, content in files.items():
        (tmp_path / f"Heartprint/Session-{folder}").mkdir(parents=True)
        (tmp_path / f"Heartprint/Session-{folder}/ECG.txt").write_text(content)
    cohort = datasets.heartprint(tmp_path)
    assert [(entry.person, entry.session) for entry in cohort] == [("001", "1"), ("003", "2")]
    assert cohort.caveats == ("3 copied recordings left out",)
    with pytest.raises(InputError, match="no files like"):
        datasets.muse(tmp_path)


@pytest.mark.parametrize(
    ("manifest", "load"),
    [
        ("eegmat/manifest.csv", datasets.eegmat),
        ("eegmat/manifest-all.csv", partial(datasets.eegmat, everyone=True)),
        ("eegmmidb/manifest.csv", datasets.eegmmidb),
        ("eegmmidb/manifest-blinks.csv", partial(datasets.eegmmidb, blinks=True)),
        ("ecg-id/manifest.csv", datasets.ecg_id),
        ("heartprint/manifest.csv", datasets.heartprint),
        ("heartprint/manifest-years.csv", partial(datasets.heartprint, years=True)),
        ("muse/manifest.csv", datasets.muse),
        ("motionsense/manifest.csv", datasets.motionsense),
        ("librispeech/manifest.csv", datasets.librispeech),
    ],
)
def test_loaders_agree_with_the_manifests(data, manifest, load):
    listed, found = Cohort.from_manifest(data / manifest), load((data / manifest).parent)
    found = found.subset(listed.people) if "years" in manifest else found
    assert [(e.person, e.session, e.name) for e in found] == [
        (e.person, e.session, e.name.split(" (row")[0]) for e in listed
    ]
    ours, theirs = found.entries[-1].load(), listed.entries[-1].load()
    assert ours.keys() == theirs.keys()
    for sensor, signal in ours.items():
        np.testing.assert_array_equal(signal.data, theirs[sensor].data)


def test_sets_without_a_manifest(data):
    cmu = datasets.cmu_keystroke(data / "cmu-keystroke")
    assert repr(cmu) == "Cohort(51 people, 408 sessions, 20400 samples)"
    aalto = datasets.aalto_typing(data / "aalto-typing")
    assert repr(aalto) == "Cohort(100 people, 200 sessions, 1500 samples)"
    assert len(aalto.samples("102", "2")) == 5
    assert all(key.isalnum() for key in aalto.samples("102")[0]["keystroke"].keys)
    assert datasets.ludb(data / "ludb").samples("1")[0]["ecg"].duration == 10
    scores = datasets.bssr1(data / "bssr1")
    assert (scores["genuine"].sum(), len(scores)) == (517, 517**2)
    assert scores["face-C"].min() > 0
    assert scores["face-C"].isna().any()


def test_ecg_id_keeps_age_and_sex(data):
    entries = datasets.ecg_id(data / "ecg-id").entries
    assert entries[0].extra == {"age": "25", "sex": "male"}
    assert {entry.extra["sex"] for entry in entries} == {"male", "female"}
