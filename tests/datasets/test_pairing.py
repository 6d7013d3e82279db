import pytest

from biochord.datasets import Cohort, chimeric
from biochord.errors import InputError


def cohort(sensors, people, sessions):
    return Cohort.from_samples(
        (person, session, dict.fromkeys(sensors, (person, number)))
        for person in people
        for number, session in enumerate(sessions)
    )


def test_partners_stay_together_and_no_sample_counts_twice():
    paired = chimeric([cohort(["ecg"], "abcde", "1123"), cohort(["voice"], "xyz", "7888")])
    assert len(paired.people) == 3
    assert paired.caveats == paired.subset(paired.people[:1]).caveats == ("chimeric",)
    for person in paired.people:
        heart, voice = person.split("+")
        assert paired.sessions(person) == ["1+7", "2+8", "3+8"]
        assert paired.samples(person) == [
            {"ecg": (heart, 0), "voice": (voice, 0)},
            {"ecg": (heart, 1)},
            {"ecg": (heart, 2), "voice": (voice, 1)},
            {"ecg": (heart, 3), "voice": (voice, 2)},
        ]


def test_the_seed_decides():
    both = [cohort(["ecg"], "abcdefg", "12"), cohort(["voice"], "tuvwxyz", "12")]
    assert chimeric(both, seed=1).people == chimeric(both, seed=1).people != chimeric(both).people


def test_a_shared_modality_must_be_assigned():
    head, heart = cohort(["eeg", "ecg"], "a", "12"), cohort(["ecg"], "x", "12")
    with pytest.raises(InputError, match=r"gives ecg twice\. Say what to take"):
        chimeric([head, heart]).samples("a+x")
    assert chimeric({"eeg": head, "ecg": heart}).samples("a+x")[0] == {
        "eeg": ("a", 0),
        "ecg": ("x", 0),
    }


def test_needs_people_with_two_sessions():
    with pytest.raises(InputError, match="two sessions"):
        chimeric([cohort(["ecg"], "a", "12"), cohort(["voice"], "x", "11")])
