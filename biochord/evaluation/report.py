"""The result of an evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.datasets.entries import ATTACK
from biochord.datasets.tables import column_key
from biochord.errors import InputError
from biochord.evaluation.attacks import Row, attack_rates, kinds_of
from biochord.evaluation.folds import Decided, ErrorRates, Outcomes, trial_table
from biochord.evaluation.groups import LAPSE, Bins, Groups, Impostors, group_trials, rows_of
from biochord.evaluation.output import Result, as_records, main_rates, percent, write_report

SIGNIFICANCE = 0.05
_MOST_UNUSABLE_ROWS = 200


@dataclass(repr=False, eq=False)
class Report(Result):
    """Error rates per modality and fused, and the trials behind them.

    Attributes:
        labels: The modalities.
        settings: What was evaluated.
        caveats: What must be said beside these figures, such as "simulated".
        unusable: Which samples had unusable windows, and why.
        probes: Each probe's session and further columns as text, by `actual` and `probe`.
        attack_probes: The same of the forgeries.
        enrolments: The same of the first sample that enrolled each person.
        decided: The trials and decisions as arrays, and each fold's fitted calibrated rule.
        checked: Whether the trials went through the checks, as other systems' scores do not.
        forgery_score: The name of a detector's score that was fused, as the trials' last column.
        costs: The priors and costs of the a-DCF.
    """

    decided: Decided
    labels: list[str]
    _: KW_ONLY
    settings: dict[str, Any]
    caveats: list[str] = field(default_factory=list)
    unusable: pd.DataFrame = field(default_factory=pd.DataFrame)
    probes: pd.DataFrame = field(default_factory=pd.DataFrame)
    attack_probes: pd.DataFrame = field(default_factory=pd.DataFrame)
    enrolments: pd.DataFrame = field(default_factory=pd.DataFrame)
    checked: bool = True
    forgery_score: str | None = None
    costs: metrics.AttackCosts | None = None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per trial, as in `scores.csv`.

        Any attacks come last, and add the column `attack` with their kind. If a forgery check
        ever fired, `flagged` says where.
        """
        table = self._scores(self.decided, self.probes)
        if (attacks := self.decided.attacks) is not None:
            forged = self._scores(attacks, self.attack_probes)
            table = pd.concat([table, forged.assign(attack=kinds_of(attacks.trials))])
            texts = [name for name in table if name == ATTACK or name.startswith("probe_")]
            table = table.fillna(dict.fromkeys(texts, "")).reset_index(drop=True)
        # NaN becomes a number below all others, so that any tool sorts it.
        net = table["net"].to_numpy()
        table["net"] = np.nan_to_num(net, nan=np.floor(np.nanmin(net, initial=0)) - 1)
        return table if table["flagged"].any() else table.drop(columns="flagged")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each modality and for "fused", with rates as fractions.

        `far`, `frr` and `eer` come with `_low` and `_high`, their 95% intervals. They are the
        whole system's, checks included. `matcher_eer` is that of the scores before the checks.
        Then `fmr`, `fnmr`, `hter`, `auc`, `frr_at_far` (with the best threshold in hindsight),
        `min_dcf`, `fta` and `fte` (failures to acquire and to enrol), and the counts of trials.

        Attacks add the columns of `attack_table` for all kinds together, where `apcer` is the
        worst kind's. Then `iapar_worst`, `sasv_eer`, `min_a_dcf`, `a_dcf` (of the decisions made)
        and `bpcer`, which is also there without attacks if a real probe was flagged.
        """
        rows = {label: self.row(label) for label in [*self.labels, "fused"]}
        return pd.DataFrame.from_dict(rows, orient="index")

    def row(self, label: str = "fused") -> dict[str, float]:
        """One row of `table`."""
        trials, column = self.decided.trials, self._column(label)
        needed = self.decided.calibrations[0].required_ if column is None else 1
        acquired, enrolled = (
            (has if column is None else has[:, [column]])[trials.genuine].sum(axis=1) >= needed
            for has in (np.isfinite(trials.quality), trials.enrolled)
        )
        people = pd.Series(enrolled).groupby(trials.claimed[trials.genuine]).all()
        own, ranked, rates = self.outcomes(label), self.ranked(label), ErrorRates(trials)
        mated, others = ranked[trials.genuine], ranked[~trials.genuine]
        decisions = np.where(np.isnan(own.scores), np.nan, own.accepted)
        whole = rates.equal_error(ranked)
        same = np.array_equal(ranked, own.scores, equal_nan=True)
        matcher = whole if same else rates.equal_error(own.scores)
        return {
            **rates.at_threshold(own.accepted),
            **whole,
            **{f"matcher_{name}": value for name, value in matcher.items()},
            **metrics.rates(decisions[trials.genuine], decisions[~trials.genuine], 0.5)._asdict(),
            "auc": metrics.auc(mated, others),
            "frr_at_far": metrics.frr_at_far(mated, others, self.settings["far"]),
            "min_dcf": metrics.min_dcf(mated, others),
            "fta": 1 - acquired.mean(),
            "fte": 1 - people.mean(),
            **self._attack_rates(label)[0],
        }

    @cached_property
    def attack_table(self) -> pd.DataFrame:
        """A row for each modality or "fused", and each kind of attack. Empty without attacks.

        `attacks` counts the trials, and `attacks_unusable` those that got no answer. Then `iapar`
        with its interval over victims, `spoof_eer`, and `apcer` among the usable ones.
        """
        rows = {
            (system, kind): row
            for system in [*self.labels, "fused"]
            for kind, row in self._attack_rates(system)[1]
        }
        index = pd.MultiIndex.from_tuples(list(rows), names=["system", "kind"])
        return pd.DataFrame(list(rows.values()), index)

    @property
    def sensors_asked(self) -> float:
        """How many modalities a genuine attempt was asked for, on average."""
        asked = self.decided.consulted[self.decided.trials.genuine]
        return float(np.minimum(asked, len(self.labels)).mean())

    @cached_property
    def cllr(self) -> float:
        """The cost in bits of the calibrated fused log-likelihood ratios; 1 is no information."""
        decided, trials = self.decided, self.decided.trials
        ratios = np.full(len(decided.fused), np.nan)
        for fold, calibration in enumerate(decided.calibrations):
            rows = (decided.fold == fold) & np.isfinite(decided.fused)
            ratios[rows] = calibration.llr(trials.scores[rows], trials.quality[rows])
        return metrics.cllr(ratios[trials.genuine], ratios[~trials.genuine])

    def per_person(self) -> pd.DataFrame:
        """Each person's fused FRR, FAR as the one claimed and as the impostor, and own EER."""
        trials = self.decided.trials
        rates = metrics.person_rates(self.decided.net, trials.claimed, trials.actual, 0)
        return pd.DataFrame(rates._asdict()).set_index("person")

    def by(
        self,
        column: str | Sequence[str],
        bins: Bins | Mapping[str, Bins] = None,
        *,
        label: str = "fused",
        impostors: Impostors = "auto",
    ) -> Groups:
        """Error rates for each value of a column, and the gap between these groups.

        Args:
            column: "session", a further column of the manifest, or "lapse" for the days since
                enrolment. Those come from a column `day` or `date`, or from dated sessions.
                Several columns give a group for each combination of their values.
            bins: For numbers: the edges of the groups, or how many groups of like size. A mapping
                gives them by column. By default, too many different numbers make three groups.
            label: The modality to measure.
            impostors: "same" keeps impostor trials within a group, and "all" groups them by their
                probe alone. "auto" takes "same" for what never changes within a person, like sex.
        """
        columns, trials = [column] if isinstance(column, str) else list(column), self.decided.trials
        if "chimeric" in self.caveats and LAPSE in map(column_key, columns):
            raise InputError(
                "Chimeric people have no time lapse: each of their sensors was recorded on another "
                "person, on other days. Evaluate each data set by itself for that."
            )
        group, within = group_trials(trials, self.probes, self.enrolments, columns, bins, impostors)
        return Groups(", ".join(columns), group, within, trials, self.outcomes(label), self.caveats)

    def outcomes(self, label: str = "fused") -> Outcomes:
        """Each trial's `scores`, `net` and `accepted`, for one modality or fused."""
        return self.decided.outcomes(self._column(label))

    def ranked(self, label: str = "fused") -> Array:
        """The scores that the EER is of: `net`, or another system's as its file has them."""
        outcomes = self.outcomes(label)
        return outcomes.net if self.checked or label == "fused" else outcomes.scores

    @property
    def best_single(self) -> str:
        """The modality with the lowest FRR at the FAR asked. Ties go by FAR, and then by EER."""
        return str(self.table.loc[self.labels].sort_values(["frr", "far", "eer"]).index[0])

    def frr_test(self, rival: Outcomes) -> metrics.PairedTest:
        """A rival's FRR on these trials minus the fused FRR, with its test paired over people."""
        own = self.decided.trials.genuine
        people = self.decided.trials.actual[own]
        pair = [(~one.accepted[own], people) for one in (rival, self.outcomes())]
        return metrics.paired_frr_tests(pair)[0]

    def answer(self) -> str:
        """What the system gives, and whether its best modality alone rejects more owners."""
        fused, single = self.table.loc["fused"], self.table.loc[self.best_single]
        answer = (
            f"{percent(fused['far'])}% of impostor attempts get in, and {percent(fused['frr'])}% "
            "of genuine ones are rejected."
        )
        if len(self.labels) > 1:
            test = self.frr_test(self.outcomes(self.best_single))
            answer = (
                f"Fused by {self.settings['fusion']}, {answer} The best single modality, "
                f"{single.name}, has a FAR of {percent(single['far'])}% and an FRR of "
                f"{percent(single['frr'])}%. The fused FRR is "
            ) + (
                f"{100 * abs(test.difference):.2f} points "
                f"{'lower' if test.difference > 0 else 'higher'}, which "
                f"{'is beyond' if test.p < SIGNIFICANCE else 'may be'} chance "
                f"(p = {test.p:.2g}, paired over people)."
                if test.difference
                else "the same."
            )
        if self.decided.attacks is not None:
            rates = self.attack_table.loc["fused", "iapar"]
            worst = f", and {percent(rates.max())}% of the worst kind, {rates.idxmax()}"
            answer += (
                f" {percent(fused['iapar'])}% of forgeries get in{worst * (rates.nunique() > 1)}."
            )
        return answer

    def summary(self) -> pd.DataFrame:
        """The main figures as text, in percent."""
        rows = main_rates(self.table)
        return rows if len(self.labels) > 1 or self.forgery_score else rows.iloc[:1]

    def attack_summary(self, label: str = "fused") -> pd.DataFrame:
        """The figures of each kind of attack as text, in percent. Empty without attacks."""
        self._column(label)  # Refuses an unknown label.
        if self.decided.attacks is None:
            return pd.DataFrame()
        rows = self.attack_table.loc[label]
        rates = main_rates(rows.dropna(axis=1, how="all"), ["iapar", "spoof_eer", "apcer"])
        return rates.assign(Attacks=rows["attacks"], Unusable=rows["attacks_unusable"])

    def attack_notes(self) -> list[str]:
        """What to read beside the figures of attacks and of the forgery check."""
        fused, notes = self.table.loc["fused"], []
        if self.decided.attacks is not None:
            notes += [
                f"IAPAR: the share of {fused['attacks']:,.0f} attack trials accepted. They count "
                "in no FAR, FRR or EER. SASV-EER pools them with the impostors.",
                "SPF-EER: genuine trials against attacks alone. The a-DCF is "
                f"{fused['a_dcf']:.4f}, and {fused['min_a_dcf']:.4f} at the best threshold.",
            ]
            if unusable := fused["attacks_unusable"]:
                notes.append(
                    f"{unusable:,.0f} attacks were unusable or lacked a modality, and count as "
                    "rejected. A better attempt might not be."
                )
        if "apcer" in fused:
            notes.append(
                "APCER: usable forgeries that no forgery check flagged; the worst kind has "
                f"{percent(fused['apcer'])}%."
            )
        if "bpcer" in fused:
            notes.append("BPCER: usable real probes flagged as forged, which count as rejections.")
        return notes

    def _notes(self) -> list[str]:
        fused = self.table.loc["fused"]
        notes = [
            f"{fused['genuine']:,.0f} genuine and {fused['impostor']:,.0f} impostor trials, at a "
            f"FAR of {100 * self.settings['far']:g}% asked. Brackets: 95% intervals over people.",
            "EER: of the whole system, checks included. Matcher's EER: of the scores alone.",
            "Few people cannot rule out rare failures, so an interval stays wide with no errors.",
            "FTA and FTE: failures to acquire and to enrol, which count as rejections.",
        ]
        if "model" in self.settings:
            notes.append(f"The model was {self.settings['model']}.")
        if self.decided.calibrations[0].rule.stops_early:
            notes.append(f"A genuine attempt needed {self.sensors_asked:.2f} sensors on average.")
        return notes + self.attack_notes()

    def to_dict(self) -> dict[str, Any]:
        """The content of `report.json`."""
        by_system = self.attack_table.groupby("system", sort=False)
        attacks = {name: as_records(rows.droplevel("system")) for name, rows in by_system}
        costs = asdict(self.costs or metrics.AttackCosts())
        return {
            "settings": self.settings,
            "caveats": self.caveats,
            "rates": as_records(self.table),
            **({"attacks": attacks, "costs": costs} if attacks else {}),
            "cllr": self.cllr,
            "sensors_asked": self.sensors_asked,
            "unusable": self.unusable.to_dict("records"),
        }

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `scores.csv`, `report.json` and `report.html`, and give the page's path.

        They are written together, or not at all. docs/evaluation.md lists what each holds.
        """
        return write_report(folder, self.to_dict(), self.page(), scores=self.scores)

    def page(self, comparison: Result | None = None) -> str:
        """The text of `report.html`, with the comparison in which this is the recommended one."""
        from biochord.evaluation import plots

        trials = self.decided.trials
        drawings: dict[str, Any] = {
            "Lower left is better; the edges are 0%. Rings mark the thresholds.": plots.det,
            "Trials right of the line are accepted.": plots.distributions,
            "Errors are seldom spread evenly over people.": plots.per_person,
        }
        # If no probe met both its owner and someone else, every rank is 1.
        searches = pd.Series(trials.genuine).groupby([trials.actual, trials.probe], sort=False)
        if (searches.nunique() > 1).any():
            drawings["How often the right person is among the first few."] = plots.cmc
        if trials.scores.shape[1] == len(self.labels) == 2:
            drawings["The first fold's trials; the shaded region is accepted."] = plots.boundary
        figures = {"The ranking.": plots.as_svg(plots.ranking, comparison)} if comparison else {}
        return self._render(
            "report",
            report=self,
            settings=self.settings,
            comparison=comparison,
            answer=(comparison or self).answer(),
            unusable=self.unusable.head(_MOST_UNUSABLE_ROWS),
            figures=figures | {text: plots.as_svg(plot, self) for text, plot in drawings.items()},
        )

    def _attack_rates(self, label: str) -> tuple[Row, Iterable[tuple[str, Row]]]:
        checked = self.checked or (label == "fused" and self.forgery_score is not None)
        return attack_rates(self.decided, self._column(label), checked, self.costs)

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        return {"Attacks, by kind:": self.attack_summary()}

    def _scores(self, decided: Decided, probes: pd.DataFrame) -> pd.DataFrame:
        alone = zip(self.labels, (decided.alone_net >= 0).T, strict=False)
        rows = rows_of(probes, decided.trials) if len(probes) else None
        names = [*self.labels, *([f"{self.forgery_score}_llr"] if self.forgery_score else [])]
        return trial_table(decided.trials, decided.fold, names).assign(
            fused=decided.fused,
            accepted=decided.accepted.astype(int),
            **{f"{label}_accepted": accepted.astype(int) for label, accepted in alone},
            net=decided.net,
            flagged=decided.trials.forged.any(axis=1).astype(int),
            **{f"probe_{name}": cells.array[rows] for name, cells in probes.items() if len(probes)},
        )

    def _column(self, label: str) -> int | None:
        if label != "fused" and label not in self.labels:
            raise InputError(f"No modality {label!r}; there is {', '.join(self.labels)}.")
        return None if label == "fused" else self.labels.index(label)
