import numpy as np
import pytest
from scipy.spatial.distance import cdist

import biochord as bc
from biochord import state
from biochord.errors import InputError
from biochord.modalities.signature import Signature, TimeWarping
from biochord.modalities.signature.warping import path_costs
from biochord.pipeline.replay import is_replay, mark, merge
from biochord.testing import check_modality

rng = np.random.default_rng
TIME = np.arange(200) / 100


def signed(person, day):
    return Signature().simulate(rng(person), rng([person, day]), 0)


def moved(trace, matrix):
    return trace.replace(data=np.vstack([matrix @ trace.data[:2] + 77, trace.data[2:] / 1024]))


def scores(enrolled, probes):
    pen, matcher = Signature(), TimeWarping()
    template = matcher.enroll([pen.extract(trace).values for trace in enrolled])
    return matcher.compare([template], [pen.extract(trace).values for trace in probes])[:, 0]


@pytest.fixture(scope="module")
def auth():
    people = bc.datasets.simulated(12, ["signature"], sessions=3)
    return bc.Authenticator(["signature"], far=0.05).fit(people)


def test_it_keeps_the_contract():
    check_modality("signature")


@pytest.mark.parametrize("lengths", [(1, 9), (9, 1), (30, 45), (45, 30)])
def test_the_costs_add_up_to_the_textbook_recurrence(lengths):
    first, second = (rng(n).normal(size=(n, 3)).astype(np.float32) for n in lengths)
    total = np.full(np.add(lengths, 1), np.inf)
    total[0, 0] = 0
    for (i, j), step in np.ndenumerate(cdist(first, second)):
        total[i + 1, j + 1] = step + min(total[i, j], total[i, j + 1], total[i + 1, j])
    assert path_costs(first, second.T.copy()).sum() == pytest.approx(total[-1, -1], rel=1e-5)


def test_a_detour_costs_only_where_it_is():
    reference, probe = np.float32([[0], [1], [5], [3]]), np.float32([[0, 0, 1, 7, 3]])
    assert path_costs(reference, probe).tolist() == [0, 0, 2, 0]


@pytest.mark.parametrize("scale", [(0.01, 0.01), (3, 1), (1, -1)])
def test_place_unit_and_the_direction_of_y_do_not_matter(scale):
    probe = signed(0, 9)
    plain, other = scores([signed(0, 1), signed(0, 2)], [probe, moved(probe, np.diag(scale))])
    assert other == pytest.approx(plain, abs=1e-3)


def test_pressure_counts_only_if_both_sides_have_it():
    own, probe = [signed(0, 1), signed(0, 2)], signed(0, 9)
    bare, bare_probe = [trace.pick(["x", "y"]) for trace in own], probe.pick(["x", "y"])
    mouse = probe.replace(data=np.vstack([probe.data[:2], 0.5 + 0 * probe.data[2]]))
    heavy = probe.replace(data=np.vstack([probe.data[:2], 2000 - probe.data[2]]))
    without = [*scores(bare, [bare_probe, probe, heavy]), *scores(own, [bare_probe, mouse])]
    assert without == pytest.approx([without[0]] * 5, abs=1e-5)
    right, wrong = scores(own, [probe, heavy])
    assert right > wrong + 0.3


def test_enrolling_different_scribbles_lets_nobody_in(auth):
    auth.enroll("sloppy", *({"signature": signed(person, 1)} for person in range(5)))
    strangers = [{"signature": signed(person, 1)} for person in range(5, 15)]
    assert not any(auth.verify("sloppy", probe).accepted for probe in strangers)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (signed(0, 1).data[:2, :20], "too few points"),
        (np.tile(signed(0, 1).data[:2], 25), "over 30 s"),
        (rng(0).integers(0, 3, (2, 200)), "a dot"),
        ([np.sin(9 * TIME), 2 * np.sin(9 * TIME)], "straight line"),
        (rng(0).normal(size=(2, 200)), "as no hand does"),
        ([TIME, np.abs(TIME - 1)], "too plain"),
        ([TIME, np.nan * TIME], "too few points"),
    ],
)
def test_junk_is_unusable_with_its_cause(data, cause):
    assert cause in Signature().observe(bc.Signal(data, 100, channels=["x", "y"]))


def test_another_signal_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="trace_from_points"):
        Signature().observe(bc.Signal(np.sin(TIME), 100))


def test_sparse_points_are_not_hidden_by_resampling():
    x, y = signed(0, 1).data[:2, :200:10]
    assert "10 points a second" in Signature().observe(bc.io.trace_from_points(TIME[::10], x, y))


@pytest.mark.parametrize(
    "trouble", [t for t in Signature().troubles() if t.kind != "fault"], ids=lambda t: t.name
)
def test_ordinary_trouble_keeps_the_owner_ahead_and_junk_is_unusable(trouble):
    own, *others = (trouble.apply(signed(person, 9), rng(0)) for person in range(4))
    if trouble.kind == "junk":
        assert isinstance(Signature().observe(own), str)
    if trouble.kind == "ordinary":
        assert scores([signed(0, 1), signed(0, 2)], [own, *others]).argmax() == 0


@pytest.mark.parametrize(
    "disguise",
    [
        lambda trace: moved(trace, np.array([[0.3, 0.1], [-0.1, -0.5]])),
        lambda trace: trace.pick(["x", "y"]),
        lambda trace: trace.replace(rate=110),
        lambda trace: trace.replace(data=trace.data[:, ::2], rate=50),
        lambda trace: trace.crop(0.08, trace.duration - 0.05),
    ],
    ids=["turned", "no pressure", "faster", "half the points", "trimmed"],
)
def test_a_disguised_copy_is_a_replay_and_the_next_signature_is_not(disguise):
    for person in range(3):
        marks = merge([mark("signature", signed(person, day), None) for day in range(3)])
        assert is_replay(marks, [("signature", disguise(signed(person, 1)))])
        assert not is_replay(marks, [("signature", disguise(signed(person, 9)))])


def test_a_reopened_store_knows_the_owner_a_stranger_and_a_replay(auth, tmp_path):
    with bc.Store.create(tmp_path / "people.db", auth) as store:
        store.enroll("ann", *({"signature": signed(0, day)} for day in range(3)))
    with bc.Store.open(tmp_path / "people.db") as store:
        assert store.verify("ann", {"signature": signed(0, 9)}).accepted
        assert "replay" in store.verify("ann", {"signature": signed(0, 9)}).reason
        assert not store.verify("ann", {"signature": signed(1, 9)}).accepted


@pytest.fixture(scope="module")
def thresholds():
    """A background, an owner's decision after a fit at any margin, and that at a margin of 0."""
    people = bc.datasets.simulated(12, ["signature"], sessions=3)

    def fitted(margin, people=people):
        auth = bc.Authenticator([Signature(matcher=TimeWarping(margin=margin))], far=0.05)
        auth.fit(people).enroll("bea", {"signature": signed(0, 1)})
        return auth.verify("bea", {"signature": signed(0, 2)})

    return people, fitted, fitted(0)


def test_a_margin_raises_the_threshold_by_itself(thresholds):
    _, fitted, plain = thresholds
    raised = fitted(0.3)
    assert raised.score == pytest.approx(plain.score)
    assert raised.threshold == pytest.approx(plain.threshold + 0.3, abs=0.03)


def test_the_margin_comes_from_simulated_forgeries_unless_there_are_real_ones(auth, thresholds):
    people, fitted, plain = thresholds
    assert auth.model_.matchers_["signature"].advantage_ > 0.1
    # Forgers who only sign their own names need no margin.
    poor = bc.Cohort.from_samples(
        (person, "1", {"signature": signed(100 + 4 * number + day, day)})
        for number, person in enumerate(people.people)
        for day in range(4)
    )
    found = fitted(None, people.with_attacks(poor))
    assert found.threshold == pytest.approx(plain.threshold, abs=0.05)


def test_slowness_costs_but_not_in_a_model_that_never_learned_it(auth):
    pen, matcher = Signature(), auth.model_.matchers_["signature"]
    stored = state.loads(state.dumps(matcher))
    del stored.slowest_
    template, again = matcher.enroll([pen.extract(signed(0, 1)).values]), signed(0, 2)
    probes = [pen.extract(one).values for one in (again, again.replace(rate=again.rate / 2))]
    usual, slow = (stored.compare([template], probes) - matcher.compare([template], probes))[:, 0]
    assert usual == 0 and slow > 0.2


def test_the_recipe_reads_eeg_and_a_signature():
    system = bc.recipes.get("eeg-signature-lstm", far=0.01)
    sample = bc.datasets.simulated(1, ["eeg", "signature"], seconds=10).entries[0].load()
    windows = state.loads(state.dumps(system.plan()[0].configure([sample]))).observe(sample)
    assert {label: type(seen) for label, (seen,) in windows.items()} == dict.fromkeys(
        ["eeg", "signature"], bc.modalities.Features
    )
