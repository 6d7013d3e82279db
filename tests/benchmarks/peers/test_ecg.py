import biochord as bc
from biochord.benchmarks.peers.ecg import PEERS
from biochord.evaluation import raw_scores


def test_the_peers_tell_people_apart():
    scores = raw_scores(PEERS, bc.datasets.simulated(9, ["ecg"], seconds=10))
    genuine = scores["claimed"] == scores["actual"]
    for name in PEERS:
        assert bc.metrics.auc(scores[name][genuine], scores[name][~genuine]) > 0.75
