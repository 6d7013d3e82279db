"""The result of an evaluation."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.datasets.entries import ATTACK
from biochord.errors import InputError
from biochord.evaluation.attacks import AttackErrors, kinds_of, kinds_summary
from biochord.evaluation.folds import Decided, ErrorRates, trial_table
from biochord.evaluation.groups import Bins, Groups, Impostors, group_trials, rows_of
from biochord.evaluation.output import (
    Result,
    as_json,
    as_records,
    as_svg,
    caveat_sentences,
    main_rates,
    percent,
    render,
    write_together,
)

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
        return table if table["flagged"].any() else table.drop(columns="flagged")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each modality and for "fused", with rates as fractions.

        `far`, `frr` and `eer` come with `_low` and `_high`, their 95% intervals. Then `fmr`,
        `fnmr`, `hter`, `auc`, `frr_at_far` (with the best threshold in hindsight), `min_dcf`,
        `fta` and `fte` (failures to acquire and to enrol), and the counts of trials.

        Attacks add the columns of `attack_table` for all kinds together, where `apcer` is the
        worst kind's. Then `iapar_worst`, `sasv_eer`, `min_a_dcf`, `a_dcf` (of the decisions made)
        and `bpcer`, which is also there without attacks if a real probe was flagged.
        """
        decided, trials = self.decided, self.decided.trials
        rates, far = ErrorRates(trials), self.settings["far"]
        acquired = np.isfinite(trials.quality)
        rows = {
            label: rates.all_rates(trials.scores[:, i], decided.alone_accepted[:, i], far)
            | self._failures(acquired[:, i], trials.enrolled[:, i])
            for i, label in enumerate(self.labels)
        }
        required = decided.calibrations[0].required_
        rows["fused"] = rates.all_rates(decided.fused, decided.accepted, far) | self._failures(
            acquired.sum(axis=1) >= required, trials.enrolled.sum(axis=1) >= required
        )
        rows = {name: row | self.attack_errors(name).overall() for name, row in rows.items()}
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def attack_table(self) -> pd.DataFrame:
        """A row for each modality or "fused", and each kind of attack. Empty without attacks.

        `attacks` counts the trials, and `attacks_unusable` those that got no answer. Then `iapar`
        with its interval over victims, `spoof_eer`, and `apcer` among the usable ones.
        """
        rows = {
            (system, kind): row
            for system in [*self.labels, "fused"]
            for kind, row in self.attack_errors(system).by_kind().items()
        }
        index = pd.MultiIndex.from_tuples(list(rows), names=["system", "kind"])
        return pd.DataFrame(list(rows.values()), index)

    def attack_errors(self, label: str = "fused") -> AttackErrors:
        """What measures one modality, or the fusion, against the attacks."""
        if label != "fused":
            return AttackErrors(self.decided, self.labels.index(label), checked=self.checked)
        scored = self.forgery_score is not None
        return AttackErrors(self.decided, None, checked=self.checked or scored, scored=scored)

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
        decided, trials = self.decided, self.decided.trials
        threshold = np.where(decided.accepted, -np.inf, np.inf)
        rates = metrics.person_rates(decided.fused, trials.claimed, trials.actual, threshold)
        return pd.DataFrame(rates._asdict()).set_index("person")

    def by(
        self, column: str, bins: Bins = None, *, label: str = "fused", impostors: Impostors = "auto"
    ) -> Groups:
        """Error rates for each value of a column, and the gap between these groups.

        Args:
            column: "session", a further column of the manifest, or "lapse" for the days since
                enrolment. Those come from a column `day` or `date`, or from dated sessions.
            bins: For numbers: the edges of the groups, or how many groups of like size.
            label: The modality to measure.
            impostors: "same" keeps impostor trials within a group, and "all" groups them by their
                probe alone. "auto" takes "same" for what never changes within a person, like sex.
        """
        trials = self.decided.trials
        group, within = group_trials(trials, self.probes, self.enrolments, column, bins, impostors)
        return Groups(column, group, within, trials, *self.outcomes(label), self.caveats)

    def outcomes(self, label: str = "fused") -> tuple[Array, Array]:
        """Each trial's score and whether it was accepted, for one modality or fused."""
        if label == "fused":
            return self.decided.fused, self.decided.accepted
        if label not in self.labels:
            raise InputError(f"No modality {label!r}; there is {', '.join(self.labels)}.")
        column = self.labels.index(label)
        return self.decided.trials.scores[:, column], self.decided.alone_accepted[:, column]

    def answer(self) -> str:
        """What the system gives, and whether one modality alone does as well."""
        if self.decided.attacks is None:
            return self._answer_for_real_trials()
        rates = self.attack_table.loc["fused", "iapar"]
        worst = f", and {percent(rates.max())}% of the worst kind, {rates.idxmax()}"
        return (
            f"{self._answer_for_real_trials()} {percent(self.table.loc['fused', 'iapar'])}% of "
            f"forgeries get in{worst if rates.nunique() > 1 else ''}."
        )

    def _answer_for_real_trials(self) -> str:
        table = self.table
        far, frr = (percent(table.loc["fused", name]) for name in ("far", "frr"))
        if len(self.labels) == 1:
            return f"{far}% of impostor attempts get in, and {frr}% of genuine ones are rejected."
        single = table.loc[self.labels].sort_values(["hter", "eer"]).iloc[0]
        advice = (
            "Use them fused"
            if table.loc["fused", "hter"] < single["hter"]
            else f"Use {single.name} alone"
        )
        return (
            f"{advice}. Fused by {self.settings['fusion']}, {far}% of impostor attempts get in and "
            f"{frr}% of genuine ones are rejected. With the best single modality, {single.name}, "
            f"that is {percent(single['far'])}% and {percent(single['frr'])}%."
        )

    def summary(self) -> pd.DataFrame:
        """The main figures as text, in percent."""
        rows = main_rates(self.table)
        return rows.iloc[:1] if self.table.iloc[0].equals(self.table.iloc[-1]) else rows

    def attack_summary(self, label: str = "fused") -> pd.DataFrame:
        """The figures of each kind of attack as text, in percent. Empty without attacks."""
        self.outcomes(label)  # Refuses an unknown label.
        table = self.attack_table
        return kinds_summary(table.loc[label]) if len(table) else pd.DataFrame()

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

    def notes(self) -> list[str]:
        """What to read beside the table."""
        fused = self.table.loc["fused"]
        notes = [
            f"{fused['genuine']:,.0f} genuine and {fused['impostor']:,.0f} impostor trials, at a "
            f"FAR of {100 * self.settings['far']:g}% asked. Brackets: 95% intervals over people.",
            "Few people cannot rule out rare failures, so an interval stays wide with no errors.",
            "FTA and FTE: failures to acquire and to enrol, which count as rejections.",
        ]
        if self.decided.calibrations[0].rule.stops_early:
            notes.append(f"A genuine attempt needed {self.sensors_asked:.2f} sensors on average.")
        return notes + self.attack_notes() + caveat_sentences(self.caveats)

    def to_dict(self) -> dict[str, Any]:
        """The content of `report.json`."""
        by_system = self.attack_table.groupby("system", sort=False)
        attacks = {name: as_records(rows.droplevel("system")) for name, rows in by_system}
        return {
            "settings": self.settings,
            "caveats": self.caveats,
            "rates": as_records(self.table),
            **({"attacks": attacks} if attacks else {}),
            "cllr": self.cllr,
            "sensors_asked": self.sensors_asked,
            "unusable": self.unusable.to_dict("records"),
        }

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `scores.csv`, `report.json` and `report.html`, and give the page's path.

        They are written together, or not at all.

        - `report.html` holds one self-contained page: the answer, the table, plots, and which
          recordings were unusable and why.
        - `report.json` holds the settings and every figure, as fractions.
        - `scores.csv` holds a row per trial: `fold`, `claimed`, `actual`, `probe`, a score per
          modality, `fused`, `accepted`, `<modality>_accepted`, `probe_session`, and `probe_X` for
          each further column X of the manifest. Scores are empty where there is none. For a vote,
          `fused` is the share of the vote.

        In the CSV files that biochord writes, text such as `=1+1` has a leading apostrophe so that
        a spreadsheet does not run it. biochord's readers take it off again.
        """
        files = {"report.json": as_json(self.to_dict()), "report.html": self.page()}
        return write_together(folder, {"scores.csv": self.scores, **files}) / "report.html"

    def page(self, comparison: Result | None = None) -> str:
        """The text of `report.html`, with the comparison in which this is the recommended one."""
        from biochord.evaluation import plots

        trials = self.decided.trials
        drawings: dict[str, Any] = {
            "Lower left is better; edges are 0%. Dots mark the thresholds.": plots.det,
            "Fused scores of each kind of trial.": plots.distributions,
            "Errors are seldom spread evenly over people.": plots.per_person,
        }
        # If no probe met both its owner and someone else, every rank is 1.
        searches = pd.Series(trials.genuine).groupby([trials.actual, trials.probe], sort=False)
        if (searches.nunique() > 1).any():
            drawings["How often the right person is among the first few."] = plots.cmc
        if trials.scores.shape[1] == len(self.labels) == 2:
            drawings["The first fold's trials; the shaded region is accepted."] = plots.boundary
        figures = {"The ranking.": as_svg(plots.ranking, comparison)} if comparison else {}
        return render(
            "report",
            self.caveats,
            report=self,
            settings=self.settings,
            comparison=comparison,
            answer=(comparison or self).answer(),
            details=self._details(),
            unusable=self.unusable.head(_MOST_UNUSABLE_ROWS),
            figures=figures | {text: as_svg(plot, self) for text, plot in drawings.items()},
        )

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        return {"Attacks, by kind:": self.attack_summary()}

    def _details(self) -> pd.DataFrame:
        rates = {"fmr": "FMR %", "fnmr": "FNMR %", "hter": "HTER %"}
        rates["frr_at_far"] = "Least FRR at that FAR %"
        others = {"auc": "AUC", "min_dcf": "minDCF", "min_a_dcf": "min a-DCF"}
        cells = [
            self.table[list(rates)].map(percent),
            self.table.filter(others).map("{:.4f}".format),
        ]
        return pd.concat(cells, axis=1).rename(columns=rates | others)

    def _scores(self, decided: Decided, probes: pd.DataFrame) -> pd.DataFrame:
        alone = zip(self.labels, decided.alone_accepted.T, strict=False)
        rows = rows_of(probes, decided.trials) if len(probes) else None
        names = [*self.labels, *([f"{self.forgery_score}_llr"] if self.forgery_score else [])]
        return trial_table(decided.trials, decided.fold, names).assign(
            fused=decided.fused,
            accepted=decided.accepted.astype(int),
            **{f"{label}_accepted": accepted.astype(int) for label, accepted in alone},
            flagged=decided.trials.forged.any(axis=1).astype(int),
            **{f"probe_{name}": cells.array[rows] for name, cells in probes.items() if len(probes)},
        )

    def _failures(self, acquired: Array, enrolled: Array) -> dict[str, float]:
        """The share of probes that were unusable, and of people who could not enrol."""
        trials = self.decided.trials
        people = pd.Series(enrolled[trials.genuine]).groupby(trials.claimed[trials.genuine]).all()
        return {"fta": 1 - acquired[trials.genuine].mean(), "fte": 1 - people.mean()}
