"""Verifying 20 s of ECG, from array to decision, against NeuroKit merely processing it."""

import neurokit2 as nk

import biochord as bc
from speed.timing import Ratio, side_by_side

RATE = 500


def measure() -> list[Ratio]:
    people = bc.datasets.simulated(37, ["ecg"])
    samples = [(e.person, e.session, {"ecg": e.load()["ecg"].resample(RATE)}) for e in people]
    # As if they were real, so that the model has troubles and every check has work to do.
    auth = bc.Authenticator(["ecg"], far=0.01).fit(bc.Cohort.from_samples(samples[2:]))
    auth.enroll("alice", samples[0][2])
    probe = samples[0][2]["ecg"].data[0]

    def verify() -> bool:
        return auth.verify("alice", {"ecg": bc.Signal(probe, RATE, "mV")}).accepted

    if not verify():
        raise RuntimeError("The probe was not accepted, so its time would say nothing.")
    ours, peer = side_by_side(verify, lambda: nk.ecg_process(probe, sampling_rate=RATE))
    return [Ratio("Verify 20 s of ECG", "neurokit2.ecg_process", ours, peer, must=40, aim=100)]
