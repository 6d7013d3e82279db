from biochord import benchmarks


def test_the_fused_key_benchmark_writes_the_trials_of_eegmat(data, tmp_path):
    ((_, result),) = benchmarks.run(["eegmat-keys"], data, out=tmp_path)
    genuine = result.scores["claimed"] == result.scores["actual"]
    figures = {figure.label: figure.value for figure in result.figures}
    assert (genuine.sum(), (~genuine).sum()) == (192, 1860)
    assert figures["owner succeeds"] == result.scores["accepted"][genuine].mean() > 0.8
    assert figures["impostor succeeds"] < 0.01
    header = (tmp_path / "eegmat-keys/scores.csv").read_text().splitlines()[0]
    assert header == "fold,claimed,actual,probe,fused,accepted"
