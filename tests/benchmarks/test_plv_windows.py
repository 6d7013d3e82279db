import numpy as np
import pytest

import biochord as bc
from biochord.benchmarks import plv_windows
from biochord.errors import InputError


@pytest.fixture(scope="module")
def runs():
    return plv_windows.runs(bc.datasets.simulated(9, ["eeg"], seconds=12), 0)


def test_every_pair_of_the_first_five_epochs_is_one_trial(runs):
    trials = plv_windows.paper_trials(plv_windows.filtered(runs, (30, 45)), "plv", 2)
    assert len(trials) == 45 * 44 / 2
    assert (trials["claimed"] == trials["actual"]).sum() == 9 * 10
    assert trials["eeg"].between(0, 1, inclusive="neither").all()
    with pytest.raises(InputError, match="no two epochs of 8 s"):
        plv_windows.paper_trials(runs, "plv", 8)


def test_the_default_keeps_the_pairs_of_an_unusable_epoch_as_rejections(runs):
    person, signal = next(iter(runs.items()))
    silent = signal.replace(data=signal.data * (np.arange(signal.data.shape[1]) >= 2 * signal.rate))
    trials = plv_windows.default_trials(runs | {person: silent}, 2)
    assert len(trials) == 3 * 15 * 14 / 2
    assert trials["eeg"].isna().sum() == 14


def test_the_papers_figures_come_out(data):
    result = plv_windows.run(data)
    gamma, beta, *short = result.figures
    assert gamma.holds
    assert beta.holds
    assert all(figure.value < figure.peer[1] for figure in short)
    assert len(result.scores) == 240 * 239 / 2
