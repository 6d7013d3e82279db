"""Run recipes on the nearest real recordings.

    python examples/run_recipes.py DATA [NAME...] [--decide]

DATA holds a folder for each public set. Multimodal people are chimeric, except for EEG with EOG.
"""

import argparse
from functools import cache
from pathlib import Path

import biochord as bc
from biochord.evaluation import raw_scores

FAR = 0.01
PARTNERS = {"gait": "motionsense", "keystroke": "cmu-keystroke", "voice": "librispeech"}


@cache
def load(data: Path, name: str) -> bc.Cohort:
    """A public set, or chimeric people for a name such as "muse+voice"."""
    if "+" not in name:
        loader = getattr(bc.datasets, name.replace("-", "_"))
        people = loader(data / name)
        # Read once: every recipe goes through the same recordings.
        return bc.Cohort.from_samples((e.person, e.session, e.load()) for e in people)
    sensor = name.removeprefix("muse+")
    eeg = [(e.person, e.session, e.load()["eeg"]) for e in load(data, "muse")]
    # Each password or utterance gets ten seconds of EEG of its own.
    seconds = 60 if sensor == "gait" else 10
    pieces = bc.Cohort.from_samples(
        (person, session, {"eeg": piece.replace(start=0)})
        for person, session, signal in eeg
        for piece in signal.windows(seconds)
    )
    return bc.datasets.chimeric([pieces, load(data, PARTNERS[sensor])])


def nearest_set(name: str, sources: set[str]) -> str:
    """The set whose sensors and task come closest to the recipe's."""
    if sources == {"ecg"}:
        return "ecg-id"
    if partners := sources & PARTNERS.keys():
        return f"muse+{partners.pop()}"
    needs_markers = bc.recipes.RECIPES.get(name).__module__.endswith("evoked")
    return "muse" if needs_markers or name == "eeg-eog" else "eegmmidb"


def measure(system: bc.Authenticator, people: bc.Cohort, decide: bool) -> str:
    """The pooled EER, with the rates at the system's own threshold if it has to decide."""
    decide = decide or len(system.modalities) > 1
    if decide:
        trials = bc.evaluate(system, people).scores
    else:
        trials = raw_scores(system.modalities, people, window=system.window)
    scores, genuine = (
        trials["fused" if decide else trials.columns[-1]],
        trials.claimed == trials.actual,
    )
    found = {
        "EER": bc.metrics.eer(scores[genuine], scores[~genuine]),
        "unscored": scores[genuine].isna().mean(),
    }
    if decide:
        far, frr = trials.accepted[~genuine].mean(), 1 - trials.accepted[genuine].mean()
        found |= {"FAR": far, "FRR": frr, "HTER": (far + frr) / 2}
    return ", ".join(f"{label} {value:.1%}" for label, value in found.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=bc.recipes.names())
    parser.add_argument("--decide", action="store_true", help="also set a threshold for a 1%% FAR")
    options = parser.parse_args()
    for name in options.names:
        system = bc.recipes.get(name, far=FAR)
        observer, _ = system.plan()
        sources = {source for one in observer.modalities.values() for source in one.sources}
        dataset = nearest_set(name, sources)
        people = load(options.data, dataset)
        where = ", ".join([dataset, *people.caveats])
        print(f"{name:<22} {where:<26} {measure(system, people, options.decide)}", flush=True)


if __name__ == "__main__":
    main()
