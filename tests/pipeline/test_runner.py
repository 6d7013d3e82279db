import stat

import joblib
import numpy as np
import pandas as pd
import pytest

import biochord as bc
from biochord.registry import MODALITIES
from tests import toy


@pytest.fixture
def plug_in(monkeypatch):
    """A sensor registered as in a notebook: no worker can import it."""
    monkeypatch.setattr(MODALITIES, "_registered", {})

    @bc.register_modality("buzz")
    def Buzz(signal):
        return np.log(np.abs(np.fft.rfft(signal.data.reshape(-1, 100))[:, 1:11]))

    return Buzz


@pytest.fixture
def people(tmp_path, plug_in):
    rows = ["person,session,path,modality,rate,unit"]
    for entry in toy.cohort(18, seconds=4):
        name = f"{entry.person}-{entry.session}.npy"
        np.save(tmp_path / name, entry.load()["tones"].data[0])
        rows.append(f"{entry.person},{entry.session},{name},buzz,100,mV")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    return bc.Cohort.from_manifest(tmp_path / "manifest.csv")


def scores(people, window=2, **options):
    return bc.evaluate(
        bc.Authenticator(["buzz"], far=0.01, window=window), people, **options
    ).scores


def test_workers_give_the_same_scores(people):
    pd.testing.assert_frame_equal(scores(people), scores(people, n_jobs=2), check_exact=True)


def test_a_dask_cluster_gives_the_same_scores(people):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = scores(people, n_jobs=-1)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) > 2
    pd.testing.assert_frame_equal(scores(people), remote, check_exact=True)


def test_a_second_run_reads_no_recording(people, tmp_path, monkeypatch):
    first = scores(people, cache=tmp_path / "cache")
    monkeypatch.setattr("biochord.pipeline.cohort.extraction.load", None)
    pd.testing.assert_frame_equal(first, scores(people, cache=tmp_path / "cache"), check_exact=True)


def test_the_cache_notices_other_content_settings_and_code(people, tmp_path):
    cache = tmp_path / "cache"
    scores(people, cache=cache)
    pd.testing.assert_frame_equal(scores(people, 1, cache=cache), scores(people, 1))

    file = tmp_path / "p001-2.npy"
    np.save(file, np.load(file) ** 2)
    pd.testing.assert_frame_equal(scores(people, cache=cache), scores(people))

    def Buzz(signal):
        return np.abs(np.fft.rfft(signal.data.reshape(-1, 100))[:, 1:6])

    Buzz.__qualname__ = MODALITIES.get("buzz").__qualname__
    bc.register_modality("buzz")(Buzz)
    pd.testing.assert_frame_equal(scores(people, cache=cache), scores(people))


def test_the_cache_is_private_survives_damage_and_clears_only_its_own(people, tmp_path):
    cache = tmp_path / "cache"
    first = scores(people, cache=cache)
    assert {stat.S_IMODE(p.stat().st_mode) & 0o077 for p in [cache, *cache.iterdir()]} == {0}
    for file in cache.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    pd.testing.assert_frame_equal(first, scores(people, cache=cache))
    (cache / "notes.txt").touch()
    assert bc.FeatureCache(cache).clear() > 36
    assert [file.name for file in cache.iterdir()] == ["notes.txt"]


LOWEST = 1


def test_the_cache_notices_a_change_to_what_a_plug_in_refers_to(people, tmp_path, monkeypatch):
    @bc.register_modality("buzz")
    def Buzz(signal):
        return [np.abs(np.fft.rfft(row))[LOWEST:20] for row in signal.data.reshape(-1, 100)]

    scores(people, cache=tmp_path / "cache")
    assert any((tmp_path / "cache").iterdir())
    monkeypatch.setitem(globals(), "LOWEST", 12)
    pd.testing.assert_frame_equal(scores(people, cache=tmp_path / "cache"), scores(people))
