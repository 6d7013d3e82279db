from biochord.benchmarks import score_sets


def test_the_figures_hold_and_beat_the_peer(data):
    figures = score_sets.run_sasv(data).figures
    assert all(figure.holds for figure in figures)
    assert all(figure.value < figure.peer[1] for figure in figures if figure.peer)
