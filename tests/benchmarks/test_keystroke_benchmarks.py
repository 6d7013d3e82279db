from biochord.benchmarks.keystroke import run


def test_cmu_gives_the_published_reference_and_the_default_halves_it(data):
    result = run(data)
    genuine = result.scores["claimed"] == result.scores["actual"]
    assert (genuine.sum(), (~genuine).sum()) == (10_200, 12_750)
    assert [figure.label for figure in result.figures if not figure.holds] == []
    assert result.scores["accepted"][~genuine].mean() <= 0.01
    figures = {figure.label: figure.value for figure in result.figures}
    assert figures["pooled EER"] < figures["8 entries, practised: pooled EER"] < 0.11
