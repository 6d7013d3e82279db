import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch

import biochord as bc
from biochord import state
from biochord.errors import InputError, MissingExtraError
from biochord.networks import CNN, LSTM, GraphNetwork, PooledCNN
from biochord.networks.training import Loss, pairs


def people(count, seed):
    """Each has a rhythm of their own in two channels, at any phase and under noise."""
    rng, owners = np.random.default_rng(seed), np.arange(count).repeat(2)
    speeds = np.linspace(0.3, 2.4, count)[owners, None, None, None]
    waves = np.sin(speeds * np.arange(32) + rng.uniform(0, 7, (len(owners), 2, 12, 1)))
    waves += 0.3 * rng.normal(size=waves.shape)
    return [{"a": a, "b": b} for a, b in waves], owners.astype(str), ["1", "2"] * count


def identified(network):
    samples = people(8, 1)[0]
    vectors = bc.arrays.unit_length(network.fit(*people(12, 0)).encode(samples))
    return np.mean((vectors[::2] @ vectors[1::2].T).argmax(axis=1) == np.arange(8))


@pytest.mark.parametrize(
    "network",
    [CNN("triplet"), PooledCNN("contrastive"), PooledCNN("angular"), LSTM("softmax")],
    ids=repr,
)
def test_a_network_tells_apart_people_whom_it_never_saw(network):
    assert identified(network.set_params(width=8, dimensions=8, steps=120)) >= 0.75


def test_training_is_seeded_and_leaves_pytorchs_seed_alone():
    before = torch.get_rng_state()
    made = [CNN(steps=3, seed=seed).fit(*people(3, 0)).onnx_.model.tobytes() for seed in (1, 1, 2)]
    assert made[0] == made[1] != made[2]
    assert torch.equal(before, torch.get_rng_state())


def test_losses_worked_by_hand():
    # Each person's two vectors are a right angle apart. The strangers are 2 and 0 away.
    vectors, owners = torch.tensor([[1.0, 0], [0, 1], [0, 1], [-1, 0]]), torch.tensor([0, 1, 0, 1])
    losses = {name: Loss(name, 2, 2) for name in ("contrastive", "triplet", "angular")}
    losses["angular"].classes.weight.data = torch.tensor([[1.0, 1], [-1, 1]])
    gaps = np.cos([3 * np.pi / 4, np.pi / 4]) - np.cos(np.pi / 4 + 0.2)
    expected = [2 + 1.2**2 / 2, (2**0.5 + 0.3) / 2, np.log1p(np.exp(16 * gaps)).mean()]
    found = [loss(vectors, owners).item() for loss in losses.values()]
    assert found == pytest.approx(expected, abs=2e-3)


def test_pairs_are_of_one_person_and_two_sessions():
    owners, sessions = np.arange(24) // 6, np.arange(24) // 2
    for batch in islice(pairs(owners, sessions, np.random.default_rng(0)), 5):
        first, second = np.split(batch, 2)
        assert (owners[first] == owners[second]).all()
        assert (sessions[first] != sessions[second]).all()


def test_a_trained_model_decides_the_same_without_pytorch(tmp_path):
    cohort = bc.datasets.simulated(13, ["ecg"], seconds=8)
    ecg = bc.modalities.ECG("cardiocycle", matcher=CNN(width=8, steps=30))
    auth = bc.Authenticator([ecg], far=0.05).fit(cohort.subset(cohort.people[1:]))
    auth.save(tmp_path / "model")
    use = """first, later = bc.datasets.simulated(13, ["ecg"], seconds=8).samples("p001")
auth.enroll("a", first)
score = auth.verify("a", later).score"""
    code = f"""import sys, biochord as bc
auth = bc.Authenticator.load(sys.argv[1])
{use}
print(score, *{{"torch", "onnx"}} & {{*sys.modules}})"""
    said = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True)
    first, later = cohort.samples("p001")
    auth.enroll("a", first)
    assert float(said) == pytest.approx(auth.verify("a", later).score)
    assert b"site-packages" not in state.dumps(auth)


def test_clear_errors(monkeypatch):
    with pytest.raises(InputError, match="Connectivity"):
        GraphNetwork().fit([np.ones((2, 5))] * 2, ["a", "b"])
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "biochord.networks.training")
    with pytest.raises(MissingExtraError, match=r"\[train\]"):
        CNN().fit(*people(3, 0))
