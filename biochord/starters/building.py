"""Builds starters and detectors: `python -m biochord.starters.building DATA [NAME...]`."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from biochord.arrays import Array
from biochord.authenticator import Authenticator
from biochord.datasets.cohort import Cohort, Entry
from biochord.fusion.trials import KeptTrials, Trials
from biochord.matching.rows import evenly
from biochord.modalities import ECG, Keystroke, Modality, Trouble, Voice
from biochord.modalities.conditions import measure_conditions
from biochord.modalities.ecg.simulation import EXERCISE
from biochord.modalities.hooks import make_matcher
from biochord.modalities.keystroke import FreeText
from biochord.modalities.voice.bands import WidestBand
from biochord.model_file import write_model
from biochord.pipeline.calibration.known_conditions import KnownConditions, Window
from biochord.pipeline.cohort.extraction import Extracted, extract_with, load, troubled_people
from biochord.pipeline.cohort.leaks import Fingerprints
from biochord.pipeline.cohort.splits import Split
from biochord.pipeline.cross_fitting import CrossFitted, cross_fit
from biochord.pipeline.forgery_detector import Example, ForgeryDetector, examples_of
from biochord.pipeline.front_end import UNTROUBLED, FrontEnd
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import fit_matchers
from biochord.signals import Sample, Signal
from biochord.starters import DETECTED, MODELS
from biochord.starters.sources import TESTED_ONLY, background

MODALITIES: dict[str, Modality] = {
    "ecg": ECG("shape"),
    "keystroke": Keystroke(text="free", matcher=FreeText(cohort_share=1.0, style_shrinkage=0.4)),
    # Sources differ along a few shared directions, and a shared room makes slopes alike.
    "voice": Voice(matcher=WidestBand(rank=128, shared=5, top=40, slopes=0)),
    "voice-cam++": Voice(encoder="cam++"),
}
"""By the name of the model's file."""
# The network is slow and needs no teaching, so it takes only this many people of each source.
_MOST_PEOPLE = {"voice-cam++": 64}

# As the benchmarks ask of every system: this FAR on average, and at most twice it on any set.
_FAR, _WORST_FAR = 0.01, 0.02
# In standard deviations of strangers' scores. A sensor's filters shape an ECG itself, and three
# sources show few of them. Without it, 2% of strangers' thumbs got in when 1% was asked.
_ECG_MARGIN = 0.5
# The most people tested from a source, and probes from each, so that no source outweighs another.
_MOST_TESTED, _MOST_PROBES = 120, 10
# The most trials that a model file keeps, to set thresholds for other FARs and for fusions.
_MOST_KEPT = 40_000
# The most windows of a source whose novelty is measured, and samples that settle the layout.
_MOST_PLACED, _EXAMPLES = 400, 24
# A standard deviation so large that a measure of conditions no longer counts.
_BLIND = 1e4
# A detector learns from this many people of each source. Every third is also forged and troubled.
_DETECTOR_PEOPLE, _COPIED_EVERY = 150, 3


def build(name: str, data: Path, runner: Runner) -> Authenticator:
    """Extract a modality's sources from the data folder, and `learn` from them."""
    modality = MODALITIES[name]
    people = background(modality.name, data, _MOST_PEOPLE.get(name))
    taught = [person for person in people.people if not person.endswith(TESTED_ONLY)]
    front_end = FrontEnd({modality.name: modality}, {}, None)
    front_end.configure([load(entry)[0] for entry in evenly(people.entries, _EXAMPLES)])
    troubled = troubled_people(taught)
    if isinstance(modality, Voice):
        # A trouble's shift is measured on the people tested. A pretrained network learns none.
        tested = troubled_people(set(people.people) - set(taught))
        troubled = tested if modality.encoder else troubled + tested
    # The sources' copies are meant, and stay within one source.
    samples = extract_with(front_end, people, runner, troubled, distinct=False, marked=True)
    return learn(front_end, samples, runner)


def build_detector(front_end: FrontEnd, data: Path, runner: Runner) -> ForgeryDetector:
    """Learn forgeries from each person's first and last sample, as a starter sees them."""
    (name,) = front_end.labels
    cohort, examples = background(name, data), []
    for source in dict.fromkeys(entry.sensor for entry in cohort):
        own = {e.person for e in cohort if e.sensor == source}
        people = evenly(sorted(p for p in own if not p.endswith(TESTED_ONLY)), _DETECTOR_PEOPLE)
        ends = Cohort(e for person in people for e in evenly(cohort.subset([person]).entries, 2))
        samples = extract_with(front_end, ends, runner, people[::_COPIED_EVERY], distinct=False)
        examples += examples_of(samples, name)
        for trouble in EXERCISE if name == "ecg" else ():
            examples += _examples_under(
                trouble, front_end, ends.subset(people[1::_COPIED_EVERY]), runner
            )
    return ForgeryDetector().fit(examples)


def _examples_under(
    trouble: Trouble, front_end: FrontEnd, people: Cohort, runner: Runner
) -> list[Example]:
    """Troubled ECG and forgeries made from it, so that the trouble is no evidence either way."""

    def troubled(entry: Entry, seed: int) -> Sample:
        return {"ecg": trouble.apply(entry.load()["ecg"], np.random.default_rng(seed))}

    copies = Cohort(
        replace(entry, load=partial(troubled, entry, seed), fingerprint=None)
        for seed, entry in enumerate(people)
    )
    plain, forged = copy(front_end).set_params(troubles=False), people.people[::_COPIED_EVERY]
    samples = extract_with(plain, copies, runner, forged, distinct=False)
    return [one._replace(trouble=trouble.name) for one in examples_of(samples, "ecg")]


def learn(front_end: FrontEnd, samples: Sequence[Extracted], runner: Runner) -> Authenticator:
    """Fit on all sources, and calibrate on each one's scores by a model that never saw it."""
    (name,) = front_end.labels
    modality, sources = front_end.modalities_[name], [sample.sensor for sample in samples]
    unfitted = {name: make_matcher(modality)}
    splits = [_leaving_out(source, samples) for source in dict.fromkeys(sources)]
    crossed = cross_fit(front_end, unfitted, samples, {name: sources}, splits, runner)
    trials = _balanced(crossed.trials, splits)

    model, windows = Model(front_end), Window.all_in(samples, sources, name)
    taught = [sample for sample in samples if not sample.person.endswith(TESTED_ONLY)]
    model.matchers_ = fit_matchers(unfitted, taught, front_end.ordinary)
    model.best_, model.pooling_ = crossed.best, crossed.pooling
    model.fingerprints_ = [Fingerprints.of([sample.marks for sample in samples])]
    known = _as_one_sensor(modality, windows, crossed, trials)
    model.conditions_ = {name: known}

    # What is usual is now what a source looks like to a model that never saw it.
    extremes = []
    for source in dict.fromkeys(sources):
        rest = _as_one_sensor(modality, [w for w in windows if w.sensor != source], crossed, trials)
        own = [[w.features] for w in windows if (w.sensor, w.trouble) == (source, UNTROUBLED)]
        placed = rest.place(rest.measure(modality, evenly(own, _MOST_PLACED)))
        extremes.append(rest.extremes(placed.deviations))
    known.widen(np.concatenate(extremes))
    if isinstance(modality, Voice):
        # Longer utterances match each other better, and the sources enrol only with short ones.
        known.own_[0, 0] = max(known.own_[0, 0], np.median(trials.scores[trials.genuine]))

    auth = Authenticator(front_end.modalities, far=_FAR)
    calibration = auth.plan()[1].fit(trials, [name])
    strangers = [crossed.impostors[name][source, None] for source in dict.fromkeys(sources)]
    worst = max(np.quantile(scores, 1 - _WORST_FAR) for scores in strangers)
    known.unseen_ = max(float(worst - calibration.modality_thresholds_[0]), 0.0)
    if isinstance(modality, ECG):
        known.unseen_ += _ECG_MARGIN * known.spread_
        # The margin stands for mild filters, so a sensor that has one is not charged for it twice.
        ordinary = np.isin([trouble for _, trouble in known.names_], list(front_end.ordinary))
        known.raises_[ordinary & (known.raises_ < known.spread_)] = 0
    kept = KeptTrials.of(trials, _FAR, _MOST_KEPT)
    return auth.from_records(auth.get_params(deep=False), model, calibration, kept)


def _leaving_out(source: str, samples: Sequence[Extracted]) -> Split:
    sources = {sample.person: sample.sensor for sample in samples}
    own = [person for person in sources if sources[person] == source]
    tested = [person for person in own if person.endswith(TESTED_ONLY)] or own
    others = [p for p in sources if sources[p] != source and not p.endswith(TESTED_ONLY)]
    # What a trouble adds is measured among the tested people, so all who have copies are tested.
    chosen = {*evenly(tested, _MOST_TESTED), *(s.person for s in samples if s.troubled)}
    return Split(others, [person for person in tested if person in chosen], _MOST_PROBES)


def _balanced(trials: Trials, splits: Sequence[Split]) -> Trials:
    """The scored trials, with equally many impostors from each source."""
    trials, rng = trials.rows(np.isfinite(trials.scores[:, 0])), np.random.default_rng(0)
    source = {person: number for number, split in enumerate(splits) for person in split.test}
    sources = np.where(trials.genuine, -1, [source[person] for person in trials.actual])
    each = [rng.permutation(np.flatnonzero(sources == number)) for number in range(len(splits))]
    least = min(map(len, each))
    return trials.rows(np.concatenate([np.flatnonzero(trials.genuine), *(r[:least] for r in each)]))


def _as_one_sensor(
    modality: Modality, windows: Sequence[Window], crossed: CrossFitted, trials: Trials
) -> KnownConditions:
    """Conditions whose spread takes in how sources differ, and that pass over gain and rate."""
    (impostors,), (own,) = crossed.impostors.values(), crossed.own.values()
    pooled = {key: scores for key, scores in impostors.items() if key[1] is not None}
    pooled["", None] = trials.scores[~trials.genuine, 0]
    one = [window._replace(sensor="") for window in windows]
    known = KnownConditions().fit(modality, one, trials.scores[trials.genuine, 0], pooled, own)
    if not isinstance(modality, Keystroke):
        known.spreads_[:, _measures_of_format() - known.recorded_] = _BLIND
    return known


def _measures_of_format() -> Array:
    """The places of gain, rate and length among a signal's conditions, by changing each."""
    noise = Signal(np.random.default_rng(0).normal(size=100_000), 250)
    changed = noise.replace(data=noise.data * 1000), noise.resample(1000), noise.crop(0, 25)
    moves = [measure_conditions(one, 60) - measure_conditions(noise, 60) for one in changed]
    places: Array = np.abs(moves).argmax(axis=1)
    return places


def main(
    data: Path,
    names: Annotated[list[str] | None, typer.Argument()] = None,
    cache: Path | None = None,
) -> None:
    """Rebuild the starters in the package, or those named, from the folder of data sets."""
    runner = Runner.of(None, cache, None)
    for name in names or MODALITIES:
        auth = build(name, data, runner)
        auth.save(MODELS / f"{name}.model", overwrite=True)
        if name in DETECTED:
            detector = build_detector(auth.front_end_, data, runner)
            write_model(MODELS / f"{name}.detector", "detector", detector, overwrite=True)
            typer.echo(f"{name}: {detector.summary()}")
        for path in MODELS.glob(f"{name}.*"):
            path.chmod(0o644)


if __name__ == "__main__":
    typer.run(main)
