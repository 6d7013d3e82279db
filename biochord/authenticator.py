"""The authenticator: `fit` once on background people, then `enroll`, `verify` and `identify`."""

import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np

from biochord.component import System, clone
from biochord.datasets.cohort import Cohort, as_cohort
from biochord.decision import Cause, Decision, Identification, Outcome, Refusal
from biochord.errors import InputError, NotFittedError, UnknownPersonError, UnusableError
from biochord.fusion.calibrated_rule import (
    CalibratedRule,
    Strategy,
    make_strategy,
    plan_calibration,
)
from biochord.fusion.rule import Rule
from biochord.fusion.threshold import check_support, people_needed
from biochord.fusion.trials import KeptTrials
from biochord.io import as_sample
from biochord.modalities.plugins import ModalitySpec, by_label
from biochord.model_file import read_model, write_model
from biochord.pipeline.adaptation import keep
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.front_end import FrontEnd, Windows, pool, usable, why_unusable
from biochord.pipeline.gallery import Gallery, Peers, Reference, Templates
from biochord.pipeline.model import Model
from biochord.pipeline.replay import marks_of, used
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import mean_quality, score_probes
from biochord.pipeline.wording import JOINT, MISMATCH, NO_SCORE, decide_claim, sentences
from biochord.signals import Sample

# The share of the FAR at which each piece of a try is decided, as in a group sequential test. Each
# decision includes the earlier pieces, so they overlap: even if every piece is another stranger's,
# all five together pass no more often than the FAR.
_FAR_SHARES = (0.05, 0.05, 0.075, 0.1, 0.9)


@dataclass(eq=False, repr=False)
class Authenticator(System):
    """Decides whether a sample comes from the person claimed, at a chosen false accept rate.

    It keeps no count of failures and writes nothing. For a login, put it in a `Store`.

    Args:
        modalities: Names or `Modality` objects, in a list or in a mapping from labels.
        far: How often a stranger may get in, as a fraction. 1% needs 11 background people,
            0.1% needs 33, and 0.01% needs 101.
        fusion: A name such as "weighted-sum" or "feature", or an object from `biochord.fusion`.
        window: Cuts continuous sensors into stretches of this many seconds. A longer sample is
            decided on all its windows together, and a shorter one is unusable.
        min_modalities: How many modalities are enough; all by default.
        troubles: Whether `fit` also learns from copies of the background under everyday trouble.
            Without, it is quicker, and such trouble is an unknown condition that rejects more.
        forgeries: Whether `fit` learns to detect the forgeries that each modality declares.

    Attributes:
        model_: What the background taught: front end, matchers and known conditions.
        calibration_: The fusion rule with its threshold.
        trials_: The background's scores, from which `with_far` sets another threshold.

    Examples:
        >>> people = bc.datasets.simulated(16, ["ecg"])
        >>> newcomer, *background = people.people
        >>> auth = Authenticator(["ecg"], far=0.01).fit(people.subset(background))
        >>> first, later = people.samples(newcomer)
        >>> auth.enroll(newcomer, first)
        >>> auth.verify(newcomer, later).outcome
        'accept'
    """

    most_pieces: ClassVar[int] = len(_FAR_SHARES)
    """How many pieces a try that asks for more may have."""

    modalities: ModalitySpec
    _: KW_ONLY
    far: float
    fusion: Strategy = "weighted-sum"
    window: float | None = None
    min_modalities: int | None = None
    troubles: bool = True
    forgeries: bool = True

    trials_: KeptTrials | None = field(default=None, init=False)
    _gallery: Gallery = field(default_factory=Gallery, init=False)

    def plan(self) -> tuple[FrontEnd, CalibratedRule]:
        """The unfitted parts that these settings describe."""
        modalities, strategy = by_label(self.modalities), make_strategy(self.fusion)
        joints = {} if isinstance(strategy, Rule) else {JOINT: strategy}
        calibration = plan_calibration(strategy, len(modalities), self.far, self.min_modalities)
        return FrontEnd(modalities, joints, self.window, self.troubles, self.forgeries), calibration

    def fit(
        self,
        people: Cohort,
        *,
        n_jobs: int | None = None,
        cache: str | PathLike[str] | None = None,
        progress: bool | None = None,
        earlier: "Authenticator | None" = None,
    ) -> Self:
        """Learn the matchers, the fusion and the threshold. Earlier enrolments are dropped.

        Fusion and threshold come from scores of people whom the matchers had not seen.

        Args:
            people: The background: people like the users, recorded with a like sensor.
            n_jobs: Workers, as in joblib. The result does not depend on it.
            cache: A folder in which to keep features between runs.
            progress: Whether to show a bar; by default only in a terminal.
            earlier: A fitted one whose choice of channels to keep on the same sensor, so that a
                store's people can move over. `Store.refit` gives it.
        """
        front_end, calibration = self.plan()
        check_support(self.far, len(as_cohort(people).people))
        runner = Runner.of(n_jobs, cache, progress)
        before = earlier.front_end_ if earlier else None
        front_end, extracted = extract(
            front_end, people, runner, [people.people], lasting=True, earlier=before
        )
        model = Model(front_end)
        trials = model.learn(extracted, self.far, runner)
        calibration.fit(trials, front_end.labels).check_reach(model.best_)
        self.trials_ = KeptTrials.of(trials, self.far)
        self.model_, self.calibration_, self._gallery = model, calibration, Gallery()
        return self

    def with_far(self, far: float) -> Self:
        """A copy whose threshold meets another FAR, with the same model and the same people.

        Raises:
            InputError: The background's trials cannot show that FAR, or were not kept.
        """
        people_needed(far)
        model, calibration = self._model, clone(self.calibration_).set_params(far=far)
        if self.trials_ is None:
            raise InputError(
                "This model holds no trials, so it cannot be calibrated again. Fit again; for a "
                "store, use `biochord refit`."
            )
        calibration.fit(self.trials_.showing(far), model.front_end.labels).check_reach(model.best_)
        settings = self.get_params(deep=False) | {"far": far}
        auth = self.from_records(settings, model, calibration, self.trials_)
        auth._gallery = Gallery(self._gallery)
        auth._gallery.marks |= self._gallery.marks
        auth._gallery.features |= self._gallery.features
        return auth

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the fitted model, without pickle. To keep enrolled people too, use a `Store`.

        The file holds what the background taught, and only its owner can read it.
        """
        _ = self._model  # Refuses an unfitted one.
        write_model(path, "model", self, overwrite)
        if self._gallery:
            message = f"{path} holds the model without its enrolled people; a Store keeps those."
            warnings.warn(message, stacklevel=2)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model that `save` wrote, with nobody enrolled. No stored code is run."""
        return read_model(path, "model", cls)

    def records(self) -> dict[str, Any]:
        """The parts that a store keeps and changes apart. No decision needs the trials."""
        return {
            "settings": self.get_params(deep=False),
            "model": self._model,
            "calibration": self.calibration_,
            "trials": self.trials_,
        }

    @classmethod
    def from_records(
        cls,
        settings: dict[str, Any],
        model: Model,
        calibration: CalibratedRule,
        trials: KeptTrials | None = None,
    ) -> Self:
        """The authenticator that `records` came from, with nobody enrolled."""
        auth = cls(**settings)
        auth.model_, auth.calibration_, auth.trials_ = model, calibration, trials
        return auth

    @property
    def front_end_(self) -> FrontEnd:
        """The configured modalities."""
        return self._model.front_end

    @property
    def templates(self) -> Gallery:
        """The enrolled people's references, as a mapping from their ids."""
        return self._gallery

    @property
    def forgery_checks(self) -> dict[str, str]:
        """For each modality, whether the model detects forgeries of it, how well, or why not."""
        return self._model.forgery_checks()

    @property
    def pretrained(self) -> bool:
        """Whether it is a starter or was combined, so that `evaluate` tests it as it is."""
        return hasattr(self, "model_") and self.model_.pretrained_

    @property
    def sources(self) -> list[str]:
        """The sensors that a complete sample holds."""
        return self.front_end_.sources(self.front_end_.labels)

    def enroll(self, person: str, *samples: Any) -> None:
        """Make a person's templates from one or more samples, replacing any they had.

        Nothing is retrained, so nobody else's scores change.

        Raises:
            UnusableError: A required modality has too little that is usable. Nothing is changed.
        """
        name, given = person_id(person), plain_samples(samples)
        windows = self.observe(given)
        templates = self.make_templates(windows)
        marks = marks_of(self.front_end_, used(self.front_end_, given, windows))
        self._gallery[name], self._gallery.marks[name] = templates, marks
        self._gallery.features[name] = keep(self.model_, windows)

    def verify(self, person: str, *samples: Any) -> Decision:
        """Decide the claim that a sample comes from this person. Several samples are one probe."""
        name, windows = person_id(person), self.observe(*samples)
        if name not in self._gallery:
            raise UnknownPersonError.about(person)
        return self.decide([self._gallery[name]], windows, self._gallery, name)

    def identify(self, *samples: Any) -> Identification:
        """Rank everyone enrolled by their fused score against a sample."""
        import pandas as pd

        windows, matchers = self.observe(*samples), self.model_.matchers_
        if not self._gallery:
            raise UnknownPersonError("Nobody is enrolled yet.")
        scores = np.full((len(matchers), len(self._gallery)), np.nan)
        for row, (label, matcher) in zip(scores, matchers.items(), strict=True):
            who, templates = self._gallery.stack(label)
            pooling = self.model_.pooling_.get(label)
            row[who] = score_probes(matcher, templates, [windows], label, pooling)[0]
        quality = np.array([[mean_quality(windows, label) for label in matchers]])
        fused = self.calibration_.rank(scores.T, quality)
        order = np.argsort(-fused)
        if np.isnan(fused[order[0]]):
            reasons = {label: why_unusable(windows, label) for label in matchers}
            return Identification(pd.Series(dtype=float), sentences(reasons) or NO_SCORE)
        return Identification(pd.Series(fused[order], self._gallery.ids(order), copy=False))

    def observe(self, *samples: Any) -> Windows:
        """Gate samples and take their features: the first step of `enroll` and `verify`."""
        front_end = self.front_end_
        return pool([front_end.observe(sample) for sample in plain_samples(samples)])

    def make_templates(self, windows: Windows) -> Reference:
        """A person's reference from what `observe` gave, without keeping it."""
        reference, reasons = self._model.reference(windows)
        for label, advice in self._could_never_verify(reference, windows).items():
            reasons[label] = Refusal(advice, Cause.CONDITIONS)
            for part in (reference.templates, reference.conditions, reference.self_match):
                del part[label]
        if len(reference) < (self.min_modalities or len(self.model_.matchers_)) or JOINT in reasons:
            raise UnusableError(
                f"Cannot enrol. {sentences(reasons)}", next(iter(reasons.values())).cause
            )
        return reference

    def decide(
        self,
        enrolments: Sequence[Templates],
        windows: Windows,
        peers: Peers | None = None,
        person: str = "",
        *,
        piece: int | None = None,
    ) -> Decision:
        """Decide on what `observe` gave, by the mean score against one person's enrolments.

        Args:
            enrolments: Their references.
            windows: The probe.
            peers: Everyone enrolled, on whom the checks measure what strangers score here.
            person: The name of the person claimed, among those.
            piece: In a try of several pieces, how many `windows` holds so far, from 1 to
                `most_pieces`. Each decision then takes a margin off its scores, so that all of them
                together have the FAR asked. None is a single, final decision.
        """
        model = self._model
        compared = model.compare([(person, own) for own in enrolments], [windows], peers)
        if piece is not None:
            compared.scores[:] -= self.margins(piece)
        decision = decide_claim(self.front_end_, self.calibration_, windows, compared)
        if decision and not model.conditions_ and piece not in (None, self.most_pieces):
            # A model of format 1 knows no margins, so it spends the whole FAR on the last piece.
            return replace(
                decision, outcome=Outcome.REJECT, reason=MISMATCH, cause=Cause.TOO_LITTLE
            )
        return decision

    def margins(self, piece: int) -> list[float]:
        """What is taken off each modality's score at this piece of a try."""
        if piece not in range(1, self.most_pieces + 1):
            raise InputError(f"piece must be from 1 to {self.most_pieces}, got {piece!r}.")
        share, model = _FAR_SHARES[piece - 1], self._model
        return [model.fitted(label).margin(share) for label in model.matchers_]

    def set_params(self, **settings: Any) -> Self:
        """Change settings. What was fitted and enrolled under the old ones is dropped."""
        self._gallery = Gallery()
        return super().set_params(**settings)

    def _could_never_verify(self, reference: Reference, windows: Windows) -> dict[str, str]:
        """By label, the advice where an enrolment's conditions would turn its own samples away.

        Only their features are checked. A recording that is merely unusual may come from a new
        sensor, which a few more enrolments will calibrate.
        """
        probe: Windows = {
            label: [replace(one, conditions=np.empty(0)) for one in usable(windows, label)]
            for label in reference
        }
        own = self._model.compare([("", reference)], [probe]).over_references()
        rule = self.calibration_
        refused = own.unusable[0]
        if rule.decide(own.scores, own.quality).accepted > rule.decide_assessed(own).accepted:
            shifts = own.penalty[0] / rule.rule_.normaliser_.scale_
            refused |= (shifts > 0) & (shifts == shifts.max())
        return {self.front_end_.labels[i]: own.advice[0, i] for i in np.flatnonzero(refused)}

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError("Call fit with background people first.")
        return self.model_


def person_id(person: object) -> str:
    """A person's id in its plain spelling. Whole numbers are taken as their digits."""
    if not isinstance(person, str | int | np.integer) or not (plain := plain_id(str(person))):
        raise InputError(f"A person's id must be text, got {type(person).__name__} {person!r:.40}.")
    return plain


def plain_id(text: str) -> str:
    """One spelling for ids that look the same: Unicode's composed form, with no space around."""
    return unicodedata.normalize("NFC", text).strip()


def as_authenticator(auth: object) -> Authenticator:
    """The argument, if it is an `Authenticator`."""
    if not isinstance(auth, Authenticator):
        raise InputError(
            f"Give an Authenticator first, such as Authenticator(['eeg', 'ecg'], far=0.01); "
            f"got {type(auth).__name__}."
        )
    return auth


def plain_samples(given: Sequence[Any]) -> list[Sample]:
    """Samples as plain mappings, from any mix of samples, lists of them, and MNE's objects."""
    flat = [s for one in given for s in (one if isinstance(one, list | tuple) else [one])]
    return [sample for one in flat for sample in as_sample(one)]
