import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import biochord as bc
from biochord.modalities import Features, Gait
from biochord.modalities.gait.features import stride_features
from biochord.modalities.gait.gate import find_strides
from biochord.testing import check_modality

UP = np.array([[0.0], [0.0], [1.0], [0.0], [0.0], [0.0]])
TIME = np.arange(500) / 50


def simulate(person=0, seconds=10):
    return Gait().simulate(np.random.default_rng(person), np.random.default_rng(99), seconds)


def turned(walk, seed):
    turn = Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix()
    return walk.replace(data=np.vstack([turn @ part for part in walk.data.reshape(-1, 3, 500)]))


def without_gravity(walk):
    data = walk.data.copy()
    data[:3] -= data[:3].mean(axis=1, keepdims=True)
    return walk.replace(data=data)


def in_si(walk):
    return walk.replace(data=walk.data * np.repeat([9.80665, 1], 3)[:, None], unit="m/s^2")


def paced(stride):
    """The vertical force peaks at each step, a quarter and three quarters into the stride."""
    phase = 2 * np.pi * TIME / stride
    return np.array([0.15 * np.sin(phase), 0.1 * np.sin(3 * phase), 1 - 0.3 * np.cos(2 * phase)])


def assert_same(gait, one, other):
    first, second = gait.extract(one).values, gait.extract(other).values
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=1e-4)


@pytest.fixture(scope="module")
def walk():
    return simulate()


@pytest.fixture(scope="module")
def gait(walk):
    return Gait().configure([walk])


def test_keeps_the_contract():
    check_modality("gait")


@pytest.mark.parametrize("stride", [0.8, 0.87, 1.13, 1.6])
def test_finds_the_stride_and_its_steps(stride):
    np.testing.assert_allclose(find_strides(paced(stride), 50).durations, stride, atol=0.015)
    steps = Gait().landmarks(bc.Signal(paced(stride), 50, "g"))["steps"]
    np.testing.assert_allclose(steps % (stride / 2), stride / 4, atol=0.03)
    assert len(steps) >= 2 * (10 // stride - 1)


def test_harmonics_of_a_case_worked_by_hand():
    # A cosine of amplitude 0.32 has the Fourier coefficient 0.16, whose root is 0.4.
    cycle = np.zeros((1, 3, 64))
    cycle[0, 2] = 1 + 0.32 * np.cos(4 * np.pi * np.arange(64) / 64)
    magnitude = stride_features(cycle, np.ones(1))["harmonics"][0, :20]
    np.testing.assert_allclose(magnitude, 0.4 * np.eye(20)[1], atol=1e-6)


@pytest.mark.parametrize("prepare", [lambda walk: walk, without_gravity])
@pytest.mark.parametrize("gyroscope", [True, False])
def test_features_do_not_depend_on_how_the_phone_lies(walk, prepare, gyroscope):
    gait = Gait(gyroscope=gyroscope).configure([prepare(walk)])
    assert_same(gait, prepare(walk), turned(prepare(walk), 1))


def test_unit_and_channel_order_are_converted(gait, walk):
    assert_same(gait, walk, in_si(walk).pick(walk.channels[::-1]))


def test_a_gyroscope_that_the_system_lacks_is_ignored(walk):
    plain = walk.pick(walk.channels[:3])
    assert_same(Gait().configure([plain]), walk, plain.replace(channels=["x", "y", "z"]))


def test_configure_goes_by_the_usable_majority(gait, walk):
    junk = [walk.replace(data=walk.data * np.nan), walk.crop(0, 0), walk.pick(walk.channels[:3])]
    assert vars(Gait().configure([*junk, walk, walk]).layout_) == vars(gait.layout_)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (without_gravity, "lacks gravity"),
        (lambda walk: walk.replace(unit="m/s^2"), "check unit="),
        (lambda walk: in_si(walk).replace(unit="g"), 'give unit="m/s^2"'),
        (lambda walk: walk.replace(unit=None), "unit is unknown"),
        (lambda walk: walk.pick(walk.channels[:3]), "gyro_x"),
        (lambda walk: walk.replace(data=walk.data * np.repeat([1, 0], 3)[:, None]), "flat"),
        (lambda walk: walk.pick(walk.channels[1:]), "acc_x"),
        (lambda walk: walk.resample(5), "at least 10"),
        (lambda walk: walk.crop(0, 2), "at least 3 s"),
        (lambda walk: walk.replace(data=np.where(TIME % 2 < 0.3, np.nan, walk.data)), "Gaps"),
    ],
)
def test_a_mismatch_is_named(gait, walk, change, message):
    assert message in gait.observe(change(walk))


def test_gravity_in_a_system_fitted_without_it_is_named(walk):
    assert "includes gravity" in Gait().configure([without_gravity(walk)]).observe(walk)


def test_no_stride_spans_a_gap(gait):
    walk = simulate(seconds=20)
    walk.data[:, 400:650] = np.nan
    walk.data[:, 100:103] = np.nan
    steps = gait.landmarks(walk)["steps"]
    assert not ((steps > 8) & (steps < 13)).any()
    assert (steps < 8).sum() >= 10
    assert (steps > 13).sum() >= 8


def test_a_pause_is_left_out_and_lowers_the_quality(gait):
    walk = simulate(seconds=20)
    whole = gait.extract(walk).quality
    walk.data[:, 600:] = walk.data.mean(axis=1, keepdims=True)
    assert gait.landmarks(walk)["steps"].max() < 13
    assert gait.extract(walk).quality < 0.8 * whole


@pytest.mark.parametrize("seed", range(10))
def test_rest_noise_and_shaking_are_unusable(gait, walk, seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(6, 500))
    shake = rng.normal(size=(6, 1)) * np.sin(2 * np.pi * (1 + 0.8 * seed) * TIME)

    def reason(movement):
        return gait.observe(walk.replace(data=UP + movement))

    drift = noise.cumsum(axis=1)
    assert "at rest" in reason(0.005 * noise)
    assert "does not repeat" in reason(0.3 * noise)
    assert "does not repeat" in reason(0.03 * (drift - drift.mean(axis=1, keepdims=True)))
    assert "shaken" in reason(0.5 * shake + 0.02 * noise)
    assert not len(gait.landmarks(walk.replace(data=UP + 0.3 * noise))["steps"])


def test_real_walks_verify_when_turned_resampled_or_in_another_unit(data):
    def read(person, run):
        return bc.read(data / f"motionsense/wlk_{run}/sub_{person}.csv", "gait", rate=50)["gait"]

    people = bc.Cohort.from_manifest(data / "motionsense/manifest.csv")
    auth = bc.Authenticator(["gait"], far=0.01, window=10).fit(people.subset(people.people[4:]))
    for person in range(1, 5):
        auth.enroll(str(person), {"gait": read(person, 7)})
    for person in range(1, 5):
        walk = turned(read(person, 8).crop(10, 20), person)
        assert isinstance(Gait().observe(walk), Features)
        for probe in (walk, in_si(walk).resample(100), walk.resample(32)):
            assert auth.verify(str(person), {"gait": probe}).accepted
            assert not auth.verify(str(person % 4 + 1), {"gait": probe}).accepted


def test_people_of_the_background_can_enrol_too(data):
    people = bc.datasets.motionsense(data / "motionsense")
    people = people.subset(people.people[:16])
    auth = bc.Authenticator(["gait"], far=0.01, window=10).fit(people)
    accepted = []
    for person in people.people:
        first, *later = people.samples(person)
        auth.enroll(person, first)
        accepted += [auth.verify(person, sample).accepted for sample in later]
    assert np.mean(accepted) > 0.85
