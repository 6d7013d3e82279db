"""Error rates by a property of the probes or of the people, such as task, time lapse or sex."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.datasets.entries import natural_order
from biochord.datasets.sessions import leading_date
from biochord.datasets.tables import column_key
from biochord.errors import InputError
from biochord.evaluation.folds import ErrorRates
from biochord.evaluation.output import Result, Table, caveat_sentences, main_rates, percent
from biochord.fusion.trials import Trials

LAPSE = "lapse"
Bins = int | Sequence[float] | None
Impostors = Literal["auto", "same", "all"]

_MOST_GROUPS = 50


class Groups(Result):
    """What `Report.by` gives.

    All groups share the thresholds. For what never changes within a person, such as sex, impostors
    meet only their own group, since the others are easier to tell apart. The gap is given as a
    difference, a ratio, the worst rate over the geometric mean, and a Gini coefficient: the
    measures used with ISO/IEC 19795-10, though no claim of conformance.

    Attributes:
        column: What the groups differ in.
        table: A row per group: `far`, `frr` and `eer` with their intervals, and the counts of
            `people` and of `genuine` and `impostor` trials. NaN where a group lacks the trials.
        gap: A row each for "far" and "frr", with the fields of `metrics.Differential`, the
            `highest` and `lowest` group, and the interval of the difference between those two.
        within: Whether impostors met only people of their own group.
    """

    def __init__(
        self,
        column: str,
        group: "pd.Categorical",
        within: bool,
        trials: Trials,
        scores: Array,
        accepted: Array,
        caveats: Sequence[str],
    ) -> None:
        self.column, self.within, self.caveats = column, within, list(caveats)
        members = {name: group.codes == code for code, name in enumerate(group.categories)}
        rows = {
            name: _rates(trials.rows(among), scores[among], accepted[among])
            for name, among in members.items()
            if among.any()
        }
        self.table = pd.DataFrame.from_dict(rows, orient="index")
        self._left_out = int((trials.genuine & (group.codes < 0)).sum())
        ids, gaps = ErrorRates(trials), {}
        for rate, kind in (("far", ~ids.genuine), ("frr", ids.genuine)):
            if len(known := self.table[rate].dropna()) > 1:
                lowest, *_, highest = known.sort_values(kind="stable").index
                low, high = metrics.gap_interval(
                    (accepted != ids.genuine)[kind],
                    members[highest][kind],
                    members[lowest][kind],
                    ids.claimed[kind],
                    ids.actual[kind],
                )
                gaps[rate] = metrics.differential(known)._asdict() | {
                    "highest": highest,
                    "lowest": lowest,
                    "difference_low": low,
                    "difference_high": high,
                }
        self.gap = pd.DataFrame.from_dict(gaps, orient="index")

    def summary(self) -> pd.DataFrame:
        """The groups' figures as text, in percent."""
        counts = {
            n.title(): self.table[n].map("{:,}".format) for n in ("people", "genuine", "impostor")
        }
        return main_rates(self.table).assign(**counts).rename_axis(columns=self.column)

    def gap_summary(self) -> pd.DataFrame:
        """The gaps as text. The difference is in percentage points."""
        rows = {
            str(rate).upper(): {
                "Highest": gap["highest"],
                "Lowest": gap["lowest"],
                "Difference": f"{percent(gap['difference'])} ({100 * gap['difference_low']:.1f} "
                f"to {100 * gap['difference_high']:.1f})",
                "Ratio": f"{gap['ratio']:.2f}",
                "Highest / geometric mean": f"{gap['worst_to_mean']:.2f}",
                "Gini": f"{gap['gini']:.2f}",
            }
            for rate, gap in self.gap.iterrows()
        }
        return Table(pd.DataFrame.from_dict(rows, orient="index").replace("nan", "-"))

    def notes(self) -> list[str]:
        """What to read beside the tables."""
        met = "people of their own group" if self.within else "everyone"
        return [
            f"All groups share the thresholds. Impostors meet {met}. Brackets: 95% intervals over "
            "people.",
            *["Among many groups, the highest and lowest differ by chance too."]
            * (len(self.table) > 2),
            *[f"{self._left_out:,} probes fall in no group."] * bool(self._left_out),
            *caveat_sentences(self.caveats),
        ]

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        return {"The gap between the groups:": self.gap_summary()}


def group_trials(
    trials: Trials,
    probes: pd.DataFrame,
    enrolments: pd.DataFrame,
    column: str,
    bins: Bins,
    impostors: Impostors,
) -> tuple["pd.Categorical", bool]:
    """Each trial's group or NaN, and whether impostor trials across groups were left out."""
    if impostors not in ("auto", "same", "all"):
        raise InputError(f'impostors must be "auto", "same" or "all", got {impostors!r}.')
    key, owners = column_key(column).removeprefix("probe_"), probes.index.get_level_values(0)
    key = column_key(column) if column_key(column) in probes else key
    if key in probes:
        values = probes[key]
    elif key == LAPSE and len(probes):
        values = _lapse(probes, enrolments.loc[owners])
    else:
        known = ", ".join([*probes, LAPSE]) if len(probes) else "none"
        raise InputError(f"The trials have no column {column!r}; they have {known}.")
    groups = pd.Series(_grouped(values, bins, column), probes.index)
    own = groups.groupby(level=0).first()
    constant = groups.groupby(level=0).nunique().le(1).all()
    if impostors == "same" and not constant:
        raise InputError(f"{column} changes within a person, so people have no group of their own.")
    # What a person also was when enrolled is a trait, like sex, and no condition of the probe.
    trait = constant and key in enrolments and _agree(values, enrolments[key].loc[owners])
    within = impostors == "same" or (impostors == "auto" and bool(trait))
    group = groups.array[rows_of(probes, trials)]
    if within:
        group[own.reindex(trials.claimed).array.codes != group.codes] = np.nan
    return group, within


def rows_of(probes: pd.DataFrame, trials: Trials) -> Array:
    """For each trial, the row of its probe in a table indexed by person and probe."""
    rows: Array = probes.index.get_indexer(pd.MultiIndex.from_arrays([trials.actual, trials.probe]))
    return rows


def _agree(probed: pd.Series, enrolled: pd.Series) -> bool:
    return bool((probed.to_numpy() == enrolled.to_numpy())[probed.to_numpy() != ""].all())


def _lapse(probes: pd.DataFrame, enrolments: pd.DataFrame) -> pd.Series:
    """Whole days since the probe's person was enrolled."""
    for name in (name for name in ("day", "date", "session") if name in probes):
        days = _days(probes[name], name).to_numpy() - _days(enrolments[name], name).to_numpy()
        if np.isfinite(days).any():
            return pd.Series(days).round().map("{:.0f}".format).replace("nan", "")
    raise InputError(
        "A time lapse needs sessions that are dates, a column `date` such as 2026-03-25, or a "
        "column `day` that counts days."
    )


def _days(cells: pd.Series, name: str) -> pd.Series:
    if name == "day":
        return pd.to_numeric(cells, errors="coerce")
    dates = cells.map(lambda cell: cell[:10] if leading_date(cell) else "")
    return (pd.to_datetime(dates, format="%Y-%m-%d", errors="coerce") - pd.Timestamp(0)).dt.days


def _grouped(values: pd.Series, bins: Bins, column: str) -> "pd.Categorical":
    filled = values.where(values != "")
    numbers = pd.to_numeric(filled, errors="coerce")
    if bins is None:
        numeric = numbers.count() == filled.count()
        names = sorted(filled.dropna().unique(), key=float if numeric else natural_order)
        groups = pd.Categorical(filled, names)
    elif len(text := filled[numbers.isna()].dropna()):
        raise InputError(f"bins need numbers, but {column} holds {text.iloc[0]!r}.")
    else:
        counted = isinstance(bins, int)
        edges = (
            numbers.quantile(np.linspace(0, 1, max(bins, 0) + 1)).unique()
            if isinstance(bins, int)
            else bins
        )
        if len(edges) < 2 or not all(low < high for low, high in pairwise(edges)):
            raise InputError(f"bins={bins!r} gives no two rising edges for {column}.")
        names = _spans(edges, counted)
        codes = np.searchsorted(edges, numbers, side="right") - 1
        if counted:
            codes[numbers == edges[-1]] = len(names) - 1
        groups = pd.Categorical.from_codes(np.where(codes < len(names), codes, -1), names)
    if not (groups.codes >= 0).any():
        raise InputError(
            f"No probe has a value of {column}{' within the bins' * (bins is not None)}."
        )
    if len(names) > _MOST_GROUPS:
        raise InputError(
            f"{column} has {len(names)} values. Give bins= for {_MOST_GROUPS} or fewer."
        )
    return groups


def _spans(edges: Sequence[float], closed: bool) -> list[str]:
    names = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    if closed:
        names[-1] = names[-1].replace("under ", "")
    return [name.replace("to under inf", "or more") for name in names]


def _rates(trials: Trials, scores: Array, accepted: Array) -> dict[str, float]:
    rates, genuine = ErrorRates(trials), int(trials.genuine.sum())
    names = [f"{rate}{end}" for rate in ("far", "frr", "eer") for end in ("", "_low", "_high")]
    row = dict.fromkeys(names, np.nan) | rates.at_threshold(accepted)
    if 0 < genuine < len(scores):
        row |= rates.equal_error(scores)
    counts = {"genuine": genuine, "impostor": len(scores) - genuine}
    return row | {"people": len(pd.unique(trials.actual))} | counts
