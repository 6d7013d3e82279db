"""A modality's features follow its settings and what its matcher declares."""

import numpy as np
import pytest

from biochord.component import clone
from biochord.format1 import migrate
from biochord.matching import GMMUBM, BioHash, CohortNorm, Distance, Reduced
from biochord.matching.base import as_rows
from biochord.modalities import ECG, EEG, EOG, Gait, Keystroke, Voice
from biochord.modalities.hooks import make_matcher

rng = np.random.default_rng
MODALITIES = [ECG(), EEG(), EOG(), Gait(), Keystroke(), Keystroke(text="free"), Voice()]


def fitted(modality):
    """The fitted matcher, and six samples of each of five people."""
    recordings = [modality.simulate(rng(i // 6), rng(100 + i), 8) for i in range(30)]
    modality.configure(recordings[::6])
    seen = {i: modality.observe(recording) for i, recording in enumerate(recordings)}
    samples = {i: found.values for i, found in seen.items() if not isinstance(found, str)}
    people = [str(i // 6) for i in samples]
    return make_matcher(modality).fit(list(samples.values()), people), list(samples.values())


def scores(modality):
    matcher, samples = fitted(modality)
    return matcher.compare([matcher.enroll(samples[:5])], samples[5:])


@pytest.mark.parametrize("modality", MODALITIES, ids=repr)
def test_naming_the_default_matcher_changes_nothing(modality):
    expected = scores(default := clone(modality))
    assert np.isfinite(expected).all()
    named = clone(modality).set_params(matcher=default.default_matcher())
    np.testing.assert_array_equal(scores(named), expected)


@pytest.mark.parametrize("modality", MODALITIES, ids=repr)
def test_every_default_gives_unit_vectors_that_tell_people_apart(modality):
    matcher, samples = fitted(clone(modality))
    vectors = matcher.embed(samples)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-4)
    cosines = vectors @ vectors[0]
    assert cosines[1:3].mean() > cosines[6:].mean() + 0.2


def test_wrappers_pass_on_what_is_needed():
    assert CohortNorm(Reduced(GMMUBM())).needs == "frames"
    assert CohortNorm(Distance()).needs == "rows"
    assert CohortNorm().needs == "native"
    assert BioHash(CohortNorm()).needs == "embedding"


def test_free_text_runs_under_cohort_normalisation():
    assert np.isfinite(scores(Keystroke(text="free", matcher=CohortNorm()))).all()


def test_format_1_keeps_the_features_that_it_had():
    def stored(kind, **settings):
        return migrate(f"{kind.__module__}:{kind.__name__}", settings, {})

    typing = Keystroke(text="free").simulate(rng(0), rng(1), 10)
    style = stored(Keystroke, text="free", matcher=BioHash()).extract(typing).values
    assert style.shape == (23,)

    speech, twice = Voice().simulate(rng(0), rng(1), 3), CohortNorm(Reduced(GMMUBM()))
    assert list(stored(Voice, matcher=twice).extract(speech).values) == ["narrow", "wide"]
    assert len(as_rows(Voice(matcher=twice).extract(speech).values)) > 50
    assert stored(ECG, matcher=CohortNorm()).needs != "native"
