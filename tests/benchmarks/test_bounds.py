import numpy as np
import pytest
from typer.testing import CliRunner

from biochord import benchmarks
from biochord.benchmarks import base, forgeries
from biochord.benchmarks.base import Figure, Result, with_known_misses
from biochord.cli.app import app


@pytest.mark.parametrize(
    ("value", "known", "printed", "status"),
    [
        (0.03, None, "ok: at most 3", 0),
        (0.031, None, "FAILED: at most 3", 1),
        (0.04, 0.04, "MISSED: at most 3, known miss 4", 0),
        (0.041, 0.04, "FAILED: at most 3, known miss 4", 1),
        (np.nan, 0.04, "FAILED", 1),
    ],
)
def test_a_known_miss_is_printed_and_may_not_grow(monkeypatch, value, known, printed, status):
    result = Result([Figure("lost", value, most=0.03)], None)
    monkeypatch.setattr(benchmarks.manifests.Benchmark, "run", lambda *_, **__: result)
    monkeypatch.setattr(base, "KNOWN_MISSES", {("muse", "lost"): known})
    ran = CliRunner().invoke(app, ["benchmark", "muse", "--check", "--data", "."])
    assert (printed in ran.output, ran.exit_code) == (True, status)


def test_a_miss_of_a_lower_bound_may_not_sink():
    figures = [Figure("F1", value, least=0.9, known_miss=0.8) for value in (0.9, 0.8, 0.79)]
    assert [(f.holds, f.fails) for f in figures] == [(True, False), (False, False), (False, True)]


# The miss on `eegmmidb` takes minutes to show, so only `make benchmarks` holds it.
@pytest.mark.parametrize("case", ["eegmat ecg", "eegmat eeg"])
def test_the_forgeries_that_miss_their_bound(case, data, features, check_bounds):
    result = forgeries.measure(data, *case.split(), cache=features)
    check_bounds(with_known_misses("forgeries", result).figures)
