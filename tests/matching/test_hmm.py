import numpy as np

from biochord.matching import GMMUBM, HMM


def test_the_order_of_frames_counts_where_a_mixture_cannot_see_it():
    rng = np.random.default_rng(0)

    def alternating(every):
        return (np.arange(240) // every % 2 * 8.0)[:, None] + rng.normal(size=(240, 2))

    background = [alternating(every) for every in (1, 1, 2, 3, 6, 12)]
    probes = [alternating(1), alternating(12)]
    margins = {}
    for matcher in (GMMUBM(2), HMM(2)):
        matcher.fit(background, list("abcdef"))
        same, other = matcher.compare([matcher.enroll([alternating(1)])], probes).ravel()
        margins[type(matcher)] = same - other
    assert margins[HMM] > 1 > 10 * abs(margins[GMMUBM])
