"""`eegmat` with every trial encrypted, through all three roles."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from biochord import encrypted
from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, Figure, Result, eer, rates_got
from biochord.benchmarks.manifests import MANIFESTS
from biochord.component import clone
from biochord.encrypted import ckks
from biochord.encrypted.messages import unpack
from biochord.errors import UnusableError
from biochord.evaluation import evaluate
from biochord.evaluation.folds import Fold, decide
from biochord.evaluation.protocol import Study, enrol_and_compare
from biochord.evaluation.report import Report
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.rule import Decisions
from biochord.fusion.trials import Assessed
from biochord.pipeline.cohort.splits import Tested
from biochord.pipeline.front_end import Windows
from biochord.pipeline.runner import Runner
from biochord.service.guards import Policy

# What encryption may cost: EER above the plain system's, FRR, and time over bare dot products.
_MOST_EXTRA_EER, _MOST_FRR, _MOST_TIME = 0.005, 0.05, 2.0
# Everyone is claimed by every probe of the fold.
_NO_LOCKS = Policy(free_failures=10**6, lock_at=10**6)
_BARE_EVERY = 10


class _Trial(NamedTuple):
    """One encrypted try, with the CPU seconds for each ciphertext of its template."""

    fused: float = np.nan
    net: float = np.nan
    sums: int = 0
    seconds: float = np.nan


class _Overheard:
    """Stands in for a key holder's rule to note the fused score, which no answer holds."""

    def __init__(self, calibration: CalibratedRule) -> None:
        self.calibration, self.fused, self.net = calibration, np.nan, np.nan

    def decide_assessed(self, trials: Assessed) -> Decisions:
        decisions = self.calibration.decide_assessed(trials)
        self.fused, self.net = decisions.scores[0], (decisions.scores - decisions.threshold)[0]
        return decisions


def run(data: Path) -> Result:
    """In `scores.csv`, `fused` is what the key holder decrypted and `accepted` its answer.

    The modalities' own columns are the same scoring in the clear, since it seldom learns those.
    """
    people, window = MANIFESTS["eegmat"].people(data), MANIFESTS["eegmat"].window
    plain = Authenticator(["eeg", "ecg"], far=FAR, window=window)
    auth, bare = encrypted.prepare(plain), _bare_dot_product()
    front_end, calibration = auth.plan()
    study, labels = Study(front_end, auth, people, None, Runner()), front_end.labels
    folds, tries, sizes, bare_seconds = [], list[_Trial](), list[int](), []
    for split in study.splits:
        model, background = study.fitted(split, labels)
        folds.append(Fold(background, enrol_and_compare(model, study.extracted, split, alone=True)))
        rule = clone(calibration).fit(background, labels)
        fitted = Authenticator.from_records(auth.get_params(deep=False), model, rule)
        roles = encrypted.setup(fitted, _NO_LOCKS)
        roles.key_holder.calibration = heard = _Overheard(rule)  # type: ignore[assignment]
        tested = Tested.of(study.front_end, study.extracted, split)
        for person, windows in tested.enrolments.items():
            with suppress(UnusableError):
                roles.matcher.enroll(roles.sensor.encrypt_enrolment(person, windows))
        sizes += map(len, roles.matcher.templates.values())
        probes = {(probe.person, probe.name): probe.windows for probe in tested.probes}
        test = folds[-1].test
        for claimed, *probe in zip(test.claimed, test.actual, test.probe, strict=True):
            tries.append(_try(roles, heard, claimed, probes[probe[0], probe[1]]))
            if len(tries) % _BARE_EVERY == 0:
                bare_seconds.append(_timed(bare)[1])

    clear, found = decide(calibration, folds, labels), pd.DataFrame(tries)
    decided = clear._replace(fused=found["fused"].to_numpy(), net=found["net"].to_numpy())
    report = Report(decided, labels, settings=study.settings, **study.described())
    scores, fused = report.scores, report.table.loc["fused"]
    usual = eer(evaluate(plain, people).scores)
    slower = found["seconds"].mean() / np.mean(bare_seconds)
    error = np.nanmax(np.abs(decided.fused - clear.fused))
    figures = [
        Figure.eer(
            "fused EER", scores, "fused", most=usual + _MOST_EXTRA_EER, peer=("eegmat", usual)
        ),
        *rates_got(fused, _MOST_FRR),
        Figure("comparison / bare dot products", slower, most=_MOST_TIME, unit="x"),
        Figure.count("microseconds a bare dot product", 1e6 * float(np.mean(bare_seconds))),
        Figure.count("bytes a template", sum(sizes) / len(sizes)),
        Figure.count("trials encrypted", found["sums"].gt(0).sum()),
        Figure.count("trials with a score for each modality", found["sums"].gt(1).sum()),
        Figure.count("largest error of a score, millionths", np.ceil(1e6 * error)),
    ]
    return Result(figures, scores)


def _try(roles: encrypted.Roles, heard: _Overheard, person: str, windows: Windows) -> _Trial:
    sensor, matcher, key_holder = roles
    if person not in matcher.templates:
        return _Trial()
    try:
        probe = sensor.encrypt_probe(person, matcher.claim(person), windows)
    except UnusableError:
        return _Trial()
    score, seconds = _timed(lambda: matcher.compare(probe))
    decision = sensor.decision(person, key_holder.answer(score))
    sums, ciphertexts = (
        len(unpack(kind, matcher.key_set, data, key).ciphertexts)
        for kind, data, key in (("score", score, None), ("probe", probe, matcher.verifying_key))
    )
    # A forgery is rejected whatever its score.
    net = heard.net if decision.accepted == (heard.net >= 0) and not decision.forged else np.nan
    return _Trial(heard.fused, net, sums, seconds / ciphertexts)


def _bare_dot_product() -> Callable[[], Any]:
    """TenSEAL's own, of two full ciphertexts that are in memory already, with our parameters."""
    keys = ckks.new_keys()
    import tenseal

    public, evaluation = ckks.Keys(keys.public), ckks.Keys(keys.evaluation)
    left, right = (
        tenseal.ckks_vector_from(evaluation.context, one)
        for one in public.encrypt(np.random.default_rng(0).normal(size=2 * ckks.SLOTS))
    )
    return lambda: left.dot(right)


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start
