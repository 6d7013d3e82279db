"""Fusing and evaluating scores that other systems made."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.datasets.entries import ATTACK, FORGER, attack_kind, one_spelling
from biochord.datasets.score_files import read_scores
from biochord.datasets.score_tables import NO_PEOPLE, TRIAL_COLUMNS
from biochord.datasets.tables import column_key
from biochord.decision import Cause
from biochord.errors import InputError
from biochord.evaluation import comparison
from biochord.evaluation.folds import Fold, decide
from biochord.evaluation.report import Report
from biochord.fusion.calibrated_rule import CalibratedRule, make_strategy, plan_calibration
from biochord.fusion.learned import SpoofAware, forgery_line
from biochord.fusion.rule import Rule
from biochord.fusion.trials import Trials

# People are dealt into seven groups, and each fold tests three: these, rotated. Any two groups
# then meet in exactly one fold (the Fano plane), so every trial is tested once.
_GROUPS = 7
_LINE = np.array([0, 1, 3])
# A score looks like a forgery detector's if its EER is above this against impostors, and below
# half of this against attacks.
_NEAR_CHANCE = 0.3


class _Scores(NamedTuple):
    """A table of scores: the trials of real samples, any attacks, and the systems' names."""

    real: Trials
    attacks: Trials | None
    labels: list[str]
    caveats: list[str]

    def columns(self, which: list[int]) -> "_Scores":
        attacks, labels = self.attacks and self.attacks.columns(which), self.labels
        return _Scores(self.real.columns(which), attacks, [labels[i] for i in which], self.caveats)


def evaluate_scores(
    scores: pd.DataFrame,
    *,
    far: float,
    fusion: str | Rule = comparison.DEFAULT,
    min_modalities: int | None = None,
    background: pd.DataFrame | None = None,
    forgery_score: str | None = None,
    costs: metrics.AttackCosts | None = None,
) -> Report:
    """Fuse a table from `read_scores`, and measure the result.

    Every trial is decided by a rule and a threshold fitted on trials without either of its two
    people: 4 in 7 of all the people. Attacks are decided like their victims' own trials.

    Args:
        scores: The trials to test.
        far: As for `Authenticator`, and so are `fusion` and `min_modalities`.
        background: Other people's scores from the same systems, to fit on once instead.
        forgery_score: The system that scores how real a sample is, and not whose. `SpoofAware`
            fuses it with the others. A probe that it finds likelier forged than real is flagged,
            and rejected whatever the threshold.
        costs: The priors and costs of the a-DCF. They change no decision.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> matrices = {name: 3 * np.eye(40) + rng.normal(size=(40, 40)) for name in "ab"}
        >>> evaluate_scores(bc.datasets.read_scores(matrices), far=0.01).table.index.tolist()
        ['a', 'b', 'fused']
    """
    rule = make_strategy(fusion)
    if not isinstance(rule, Rule):
        raise InputError(f"{rule.name} fusion needs the recordings; choose a rule for scores.")
    if isinstance(rule, SpoofAware):
        raise InputError("Name the detector in forgery_score=, and the others' rule in fusion=.")
    pairs, names, caveats = _splits(scores, background, forgery_score)
    labels = [name for name in names if name != forgery_score]
    calibration = plan_calibration(rule, len(labels), far, min_modalities)
    settings: dict[str, Any] = {"systems": labels, "far": far, "min_modalities": min_modalities}
    settings["fusion"] = str(fusion)
    if forgery_score is None:
        folds = [Fold(known.real, new.real, new.attacks) for known, new in pairs]
    else:
        folds, settings["forgery_score"] = [_detected(*pair) for pair in pairs], forgery_score
        aware, least = SpoofAware(calibration.rule, calibrated=True), min_modalities
        calibration = CalibratedRule(aware, far=far, min_modalities=least and least + 1)
    report = Report(decide(calibration, folds, names), labels, settings=settings, checked=False)
    return replace(report, caveats=caveats, forgery_score=forgery_score, costs=costs)


def compare_scores(
    scores: pd.DataFrame,
    strategies: comparison.Strategies = None,
    *,
    far: float,
    min_modalities: int | None = None,
    background: pd.DataFrame | None = None,
    costs: metrics.AttackCosts | None = None,
) -> comparison.Comparison:
    """`compare` for a table from `read_scores`: every rule, on the folds of `evaluate_scores`."""
    pairs, labels, caveats = _splits(scores, background, None)
    folds = [Fold(known.real, new.real, new.attacks) for known, new in pairs]
    made = comparison.name_strategies(strategies, labels)
    runs = {name: (rule, folds) for name, rule in made.items() if isinstance(rule, Rule)}
    skipped = {name: "It needs the recordings." for name in made if name not in runs}
    settings = {"systems": labels, "far": far, "min_modalities": min_modalities}
    return comparison.compare_folds(
        runs, labels, settings, skipped, caveats=caveats, checked=False, costs=costs
    )


def read_trials(scores: pd.DataFrame) -> _Scores:
    """The trials in a table of scores."""
    table = scores if set(TRIAL_COLUMNS) <= set(scores.columns) else read_scores(scores)
    labels = [name for name in table.columns if name not in (*TRIAL_COLUMNS, ATTACK)]
    values = table[labels].to_numpy(dtype=float)
    claimed, actual, probe = (table[name].to_numpy(dtype=object) for name in TRIAL_COLUMNS[:3])
    quality = np.where(np.isfinite(values), 1.0, np.nan)
    trials = Trials(claimed, actual, probe, values, quality, np.ones(values.shape, bool))
    caveats = list(table.attrs.get("caveats", ()))
    if ATTACK not in table:
        return _Scores(trials, None, labels, caveats)
    index, cells = pd.factorize(table[ATTACK], use_na_sentinel=False)
    kinds = np.array(one_spelling(attack_kind(str(cell)) for cell in cells), dtype=object)[index]
    attacks = _some(replace(trials, actual=FORGER + kinds), kinds != "")
    return _Scores(trials.rows(kinds == ""), attacks, labels, caveats)


def _splits(
    scores: pd.DataFrame, background: pd.DataFrame | None, forgery_score: str | None
) -> tuple[list[tuple[_Scores, _Scores]], list[str], list[str]]:
    """What each fold fits on and tests; the systems, with a forgery score last; and caveats."""
    tested = read_trials(scores)
    labels = tested.labels
    if forgery_score is not None and (forgery_score not in labels or len(labels) < 2):
        raise InputError(
            f"The forgery score must be one of two or more systems; got {forgery_score!r}, and "
            f"there is {', '.join(labels)}."
        )
    order = sorted(range(len(labels)), key=lambda i: labels[i] == forgery_score)
    caveats = tested.caveats + (_suspected_detectors(tested) if forgery_score is None else [])
    if background is None:
        pairs = list(_cross_fitted(tested.columns(order)))
    else:
        known = _aligned(read_trials(background), tested)
        pairs, caveats = [(known.columns(order), tested.columns(order))], caveats + known.caveats
    return pairs, [labels[i] for i in order], list(dict.fromkeys(caveats))


def _aligned(known: _Scores, tested: _Scores) -> _Scores:
    """A background with the test's systems in their order, and with what must be said of it."""
    caveats, labels = list(known.caveats), tested.labels
    if NO_PEOPLE not in (*known.caveats, *tested.caveats):
        ours, theirs = ({*one.real.claimed, *one.real.actual} for one in (known, tested))
        if both := ours & theirs:
            caveats.append(
                f"{len(both):,} ids, such as {min(both)}, are both in the background and in the "
                "test. If they are the same people, these figures are too good."
            )
    place = {column_key(name): i for i, name in enumerate(known.labels)}
    places = [place[key] for key in map(column_key, labels) if key in place]
    if len(set(places)) == len(labels):
        return known.columns(places)._replace(labels=labels, caveats=caveats)
    # Systems are named after their files, so those of dev.txt and eval.txt differ.
    if len(labels) != len(known.labels) or places:
        raise InputError(
            f"The background has the systems {', '.join(known.labels)}, but the test has "
            f"{', '.join(labels)}. Give the same ones."
        )
    if len(labels) > 1:
        matched = ", ".join(map(" for ".join, zip(known.labels, labels, strict=True)))
        caveats.append(f"The background's systems were taken in order: {matched}.")
    return known._replace(labels=labels, caveats=caveats)


def _cross_fitted(scores: _Scores) -> Iterator[tuple[_Scores, _Scores]]:
    trials, attacks = scores.real, scores.attacks
    ids, people = pd.factorize(np.concatenate([trials.claimed, trials.actual]), sort=True)
    claimed, actual = np.split(ids % _GROUPS, 2)
    victim = np.empty(0, int)
    if attacks is not None:
        # Victims without a real trial are numbered last, so that they move nobody's fold.
        victim = pd.factorize(np.concatenate([people, attacks.claimed]))[0][len(people) :] % _GROUPS
    for first in range(_GROUPS):
        line = (first + _LINE) % _GROUPS
        holds_claimed, holds_actual = np.isin(claimed, line), np.isin(actual, line)
        tested = holds_claimed & holds_actual & ((claimed != actual) | (claimed == first))
        if tested.any() or (victim == first).any():
            known = trials.rows(~holds_claimed & ~holds_actual)
            yield (
                scores._replace(real=known, attacks=_some(attacks, ~np.isin(victim, line))),
                scores._replace(real=trials.rows(tested), attacks=_some(attacks, victim == first)),
            )


def _some(trials: Trials | None, which: np.ndarray) -> Trials | None:
    return trials.rows(which) if trials is not None and which.any() else None


def _detected(known: _Scores, new: _Scores) -> Fold:
    """With the last column as a log-likelihood ratio, and probes flagged where it is negative."""
    forgeries = np.empty(0) if known.attacks is None else known.attacks.scores[:, -1]
    name = f"The forgery score {known.labels[-1]}"
    line = forgery_line(known.real.scores[known.real.genuine, -1], forgeries, name)

    def judged(trials: Trials) -> Trials:
        scores, cause = trials.scores.copy(), trials.cause.copy()
        scores[:, -1] = line.llr(scores[:, -1])
        cause[scores[:, -1] < 0, -1] = Cause.FORGERY.code
        return replace(trials, scores=scores, cause=cause)

    return Fold(judged(known.real), judged(new.real), new.attacks and judged(new.attacks))


def _suspected_detectors(scores: _Scores) -> list[str]:
    if scores.attacks is None or len(scores.labels) < 2:
        return []
    genuine = scores.real.genuine
    return [
        f"{label} tells forgeries from real samples, but hardly one person from another. If it is "
        "a detector's score, declare it as the forgery score."
        for label, real, forged in zip(
            scores.labels, scores.real.scores.T, scores.attacks.scores.T, strict=True
        )
        if np.isfinite(forged).any()
        and metrics.spoof_eer(real[genuine], real[~genuine]) > _NEAR_CHANCE
        and metrics.spoof_eer(real[genuine], forged) < _NEAR_CHANCE / 2
    ]
