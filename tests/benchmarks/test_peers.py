import biochord as bc
from biochord.benchmarks.peers import PEERS
from biochord.evaluation import raw_scores


def test_the_peers_tell_people_apart():
    scores = raw_scores(PEERS["ecg"], bc.datasets.simulated(9, ["ecg"], seconds=10))
    genuine = scores["claimed"] == scores["actual"]
    for name in PEERS["ecg"]:
        assert bc.metrics.auc(scores[name][genuine], scores[name][~genuine]) > 0.75
