import pickle

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC

import biochord as bc
from biochord import state
from biochord.errors import InputError, ReadError
from biochord.matching import Encoded, Encoder, Onnx
from biochord.matching.onnx import export
from biochord.modalities import ECG, Voice
from biochord.modalities.voice.encoders import filterbanks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
PEOPLE = np.arange(40) // 4
SAMPLES = list(RNG.normal(size=(10, 1, 12))[PEOPLE] + 0.3 * RNG.normal(size=(40, 3, 12)))
ROWS, OWNERS = np.concatenate(SAMPLES), PEOPLE.repeat(3)


def stored_vectors(given):
    encoder = Encoded(given).encoder.fit(SAMPLES, PEOPLE.astype(str))
    return state.loads(state.dumps(encoder)).encode(SAMPLES)


def means(rows):
    return np.reshape(rows, (40, 3, -1)).mean(axis=1)


def write(path, module, example, sequence=False):
    path.write_bytes(export(module, example, sequence).tobytes())
    return path


@pytest.mark.parametrize(
    "make",
    [
        LinearDiscriminantAnalysis,
        lambda: make_pipeline(StandardScaler(), PCA(5, whiten=True)),
        lambda: KernelPCA(4, kernel="rbf"),
        lambda: make_pipeline(PCA(5), Normalizer()),
    ],
)
def test_a_stored_transformer_gives_what_scikit_learn_does(make):
    expected = means(make().fit(ROWS, OWNERS).transform(ROWS))
    assert stored_vectors(make()) == pytest.approx(expected, abs=1e-6)


def test_a_trained_perceptron_gives_its_last_hidden_layer():
    trained = make_pipeline(StandardScaler(), MLPClassifier((9, 7), max_iter=20)).fit(ROWS, OWNERS)
    encoder = state.loads(state.dumps(Encoded(trained))).encoder
    logits = encoder.transform(ROWS) @ trained[-1].coefs_[-1] + trained[-1].intercepts_[-1]
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    assert chances == pytest.approx(trained.predict_proba(ROWS))
    assert not encoder.learns
    with pytest.raises(InputError, match="takes 12 features a row, got 5"):
        encoder.encode([np.ones((1, 5))])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (SVC(), "Classifier"),
        (KernelPCA(2, kernel="rbf").fit(ROWS), "Give it unfitted"),
        (PCA, "Expected an Encoder"),
        ("missing.onnx", "Cannot read missing.onnx"),
    ],
)
def test_what_is_no_encoder_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        ECG(matcher=given)


def test_a_module_and_its_file_give_what_pytorch_does(tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(12, 6), torch.nn.Dropout(), torch.nn.Tanh())
    path = write(tmp_path / "net.onnx", module, ROWS[:2])
    found = stored_vectors(module), stored_vectors(path)
    assert module.training
    expected = means(module.eval()(torch.tensor(ROWS).float()).detach().numpy())
    assert np.array(found) == pytest.approx(np.array([expected, expected]), abs=1e-5)
    used = Onnx(path)
    assert pickle.loads(pickle.dumps(used)).encode(SAMPLES) == pytest.approx(found[1])  # noqa: S301


def test_a_damaged_or_mismatched_file_is_named(tmp_path):
    path = write(tmp_path / "net.onnx", torch.nn.Linear(5, 3), np.ones((1, 5)))
    with pytest.raises(InputError, match=r"net.onnx does not fit.*'rows', 5\].*\[3, 12\]"):
        Onnx(path).encode(SAMPLES)
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(ReadError, match=r"net\.onnx is damaged"):
        Onnx(path)


def test_an_encoder_never_learns_from_those_who_set_the_threshold():
    taught = []

    class Spy(Encoder):
        def fit(self, samples, people, sessions=None):
            taught.append(set(people))
            return self

        def encode(self, samples):
            return np.array([sample["cardiocycle"].mean(axis=0) for sample in samples])

    people = bc.datasets.simulated(12, ["ecg"], seconds=8)
    front_end, _ = bc.Authenticator([ECG("cardiocycle", matcher=Spy())], far=0.05).plan()
    runner = bc.pipeline.runner.Runner()
    front_end, samples = bc.pipeline.cohort.extraction.extract(front_end, people, runner)
    trials = bc.pipeline.model.Model(front_end).learn(samples, 0.05, runner)
    assert taught == [set(people.people) - {*trials.claimed, *trials.actual}]
    assert len(taught[0]) == 6


class Speaker(torch.nn.Module):
    """A stand-in in WeSpeaker's layout: the spread of mixes of the filterbanks over time."""

    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Linear(80, 256)

    def forward(self, feats):
        return self.mix(feats).std(dim=1)


def test_a_speaker_model_is_kept_once_in_the_store_and_outlives_its_file(tmp_path):
    torch.manual_seed(0)
    path = write(tmp_path / "speaker.onnx", Speaker(), np.ones((1, 9, 80)), sequence=True)
    people = bc.datasets.simulated(9, ["voice"])
    owner, other, *rest = people.people
    auth = bc.Authenticator([Voice(encoder=path)], far=0.05).fit(people.subset(rest))
    assert state.dumps(auth).count(path.read_bytes()) == 1
    policy = bc.service.Policy(adapt=False)
    bc.Store.create(tmp_path / "people.db", auth, policy=policy).enroll(
        owner, people.samples(owner)[0]
    )
    path.unlink()
    store = bc.Store.open(tmp_path / "people.db")
    auth.enroll(owner, people.samples(owner)[0])
    for person in (owner, other):
        probe = people.samples(person)[1]
        assert store.verify(owner, probe).score == pytest.approx(auth.verify(owner, probe).score)
    assert auth.observe(probe)["voice"][0].values["encoder"].shape == (1, 256)


def test_filterbanks_are_kaldis():
    """Against kaldi-native-fbank 1.23, with a Hamming window and no dither."""
    audio = np.random.default_rng(0).uniform(-0.5, 0.5, 720)
    found = filterbanks(audio * 2**15, np.hamming(400))
    assert found.shape == (3, 80)
    assert found[2, [0, 1, 30, 79]] == pytest.approx([16.1107, 15.7589, 21.8254, 26.408], abs=1e-3)
