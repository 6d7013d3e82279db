"""Error rates by a property of the probes or of the people, such as task, time lapse or sex."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from biochord import metrics
from biochord.arrays import Array
from biochord.datasets.sessions import leading_date
from biochord.datasets.tables import column_key, natural_order
from biochord.errors import InputError
from biochord.evaluation.folds import ErrorRates, Outcomes
from biochord.evaluation.output import Result, Table, difference, main_rates, percent
from biochord.fusion.trials import Trials

LAPSE = "lapse"
Bins = int | Sequence[float] | None
Impostors = Literal["auto", "same", "all"]

_GAPS = {"ratio": "Ratio", "worst_to_mean": "Highest / geometric mean", "gini": "Gini"}
_ENDS = ("highest", "lowest", "difference_low", "difference_high")
_MOST_GROUPS = 50
# A column of numbers is cut into thirds if it has more values than a table can show: the most
# groups, or this many where it is crossed with another column.
_MOST_CROSSED = 5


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
            Tied groups are joined by " = ". If all are tied, these four are missing.
        within: Whether impostors met only people of their own group.
    """

    def __init__(
        self,
        column: str,
        group: "pd.Categorical",
        within: bool,
        trials: Trials,
        outcomes: Outcomes,
        caveats: Sequence[str],
    ) -> None:
        self.column, self.within, self.caveats = column, within, list(caveats)
        members = {name: group.codes == code for code, name in enumerate(group.categories)}
        rows = {name: _rates(trials.rows(own), outcomes.net[own]) for name, own in members.items()}
        self.table = pd.DataFrame.from_dict(rows, orient="index")
        self._left_out = int((trials.genuine & (group.codes < 0)).sum())
        ids, gaps = ErrorRates(trials), {}
        for rate, kind in (("far", ~ids.genuine), ("frr", ids.genuine)):
            if len(known := self.table[rate].dropna().round(12)) > 1:
                gaps[rate] = metrics.differential(known)._asdict() | dict.fromkeys(_ENDS)
            if known.nunique() > 1:
                ends = [known.index[known == end] for end in (known.max(), known.min())]
                first, second = (group.isin(names)[kind] for names in ends)
                wrong = (outcomes.accepted != ids.genuine)[kind]
                interval = metrics.gap_interval(
                    wrong, first, second, ids.claimed[kind], ids.actual[kind]
                )
                gaps[rate] |= zip(_ENDS, [*map(" = ".join, ends), *interval], strict=True)
        self.gap = pd.DataFrame.from_dict(gaps, orient="index")

    def answer(self) -> str:
        """Between which groups each rate differs most, and whether that may be chance."""
        sentences = []
        for rate, gap in self.gap.rename(index=str.upper).iterrows():
            found = "is the same in every group"
            if gap["difference"]:
                low, high = 100 * gap["difference_low"], 100 * gap["difference_high"]
                found = (
                    f"is {percent(gap['difference'])} points higher for '{gap['highest']}' than "
                    f"for '{gap['lowest']}' ({low:.1f} to {high:.1f})"
                ) + (", which may be chance" if low <= 0 else "")
            sentences.append(f"The {rate} {found}.")
        return " ".join(sentences)

    def summary(self) -> pd.DataFrame:
        """The groups' figures as text, in percent."""
        counts = {
            n.title(): self.table[n].map("{:,}".format) for n in ("people", "genuine", "impostor")
        }
        return main_rates(self.table).assign(**counts).rename_axis(columns=self.column)

    def gap_summary(self) -> pd.DataFrame:
        """The gaps as text. The difference is in percentage points."""
        gap = self.gap.rename(index=str.upper).reindex(columns=[*_GAPS, *_ENDS, "difference"])
        ends = gap[["difference", *_ENDS[2:]]].to_numpy(float)
        rows = gap[["highest", "lowest"]].rename(columns=str.title)
        rows["Difference"] = [difference(*row) if row[0] else "0" for row in ends]
        rows[list(_GAPS.values())] = gap[list(_GAPS)].map("{:.2f}".format, na_action="ignore")
        return Table(rows.astype(object).where(rows.notna(), "-"))

    def _notes(self) -> list[str]:
        met = "people of their own group" if self.within else "everyone"
        return [
            f"All groups share the thresholds. Impostors meet {met}. Brackets: 95% intervals over "
            "people.",
            *["Among many groups, some differ by chance too."] * (len(self.table) > 2),
            *[f"{self._left_out:,} probes fall in no group."] * bool(self._left_out),
        ]


def group_trials(
    trials: Trials,
    probes: pd.DataFrame,
    enrolments: pd.DataFrame,
    columns: Sequence[str],
    bins: Bins | Mapping[str, Bins],
    impostors: Impostors,
) -> tuple["pd.Categorical", bool]:
    """Each trial's group or NaN, and whether impostor trials across groups were left out."""
    if impostors not in ("auto", "same", "all"):
        raise InputError(f'impostors must be "auto", "same" or "all", got {impostors!r}.')
    found = {column: _column(probes, enrolments, column) for column in columns}
    if not found or (isinstance(bins, Mapping) and not bins.keys() <= found.keys()):
        raise InputError(
            f"Give one or more columns, and bins only for those; got {columns}, {bins}."
        )
    crossed = len(found) > 1
    group, within = np.zeros(len(trials.actual), int), False
    names: list[tuple[str, ...]] = [()]
    for column, (values, enrolled) in found.items():
        own = bins.get(column) if isinstance(bins, Mapping) else bins
        if _numeric(values) and own is None:
            own = 3 if values.nunique() > (_MOST_CROSSED if crossed else _MOST_GROUPS) else None
        elif crossed and not isinstance(bins, Mapping) and not _numeric(values):
            own = None
        cut = _grouped(values, own, column)
        by_person = pd.Series(cut.codes, probes.index)[cut.codes >= 0].groupby(level=0)
        constant = by_person.nunique().le(1).all()
        if impostors == "same" and not constant:
            raise InputError(
                f"{column} changes within a person, so people have no group of their own."
            )
        # What a person also was when enrolled is a trait, like sex, and no condition of the probe.
        trait = constant and enrolled is not None and _agree(values, enrolled)
        code = cut.codes[rows_of(probes, trials)]
        if impostors == "same" or (impostors == "auto" and trait):
            code[by_person.first().reindex(trials.claimed).to_numpy() != code], within = -1, True
        group = np.where((group < 0) | (code < 0), -1, group * len(cut.categories) + code)
        names = [(*earlier, name) for earlier in names for name in cut.categories]
    groups = pd.Categorical.from_codes(group, [*map(", ".join, names)]).remove_unused_categories()
    if not 0 < (count := len(groups.categories)) <= _MOST_GROUPS:
        raise InputError(
            f"{', '.join(columns)} gives {count} groups; a table shows 1 to {_MOST_GROUPS}."
        )
    return groups, within


def _column(
    probes: pd.DataFrame, enrolments: pd.DataFrame, column: str
) -> tuple[pd.Series, pd.Series | None]:
    """Each probe's value, and its person's value when enrolled if there is one."""
    key, owners = column_key(column), probes.index.get_level_values(0)
    key = key if key in probes else key.removeprefix("probe_")
    if key in probes:
        return probes[key], enrolments[key].loc[owners] if key in enrolments else None
    if key == LAPSE and len(probes):
        return _lapse(probes, enrolments.loc[owners]), None
    known = ", ".join([*probes, LAPSE]) if len(probes) else "none"
    raise InputError(f"The trials have no column {column!r}; they have {known}.")


def _numeric(values: pd.Series) -> bool:
    return bool(pd.to_numeric(values[values != ""], errors="coerce").notna().all())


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
        names = sorted(filled.dropna().unique(), key=float if _numeric(values) else natural_order)
        return pd.Categorical(filled, names)
    if len(text := filled[numbers.isna()].dropna()):
        raise InputError(f"bins need numbers, but {column} holds {text.iloc[0]!r}.")
    edges: Any = bins
    if isinstance(bins, int):
        edges = list(numbers.quantile(np.linspace(0, 1, max(bins, 0) + 1)).unique())
    if len(edges) < 2 or not all(low < high for low, high in pairwise(edges)):
        raise InputError(f"bins={bins!r} gives no two rising edges for {column}.")
    names = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    names[-1] = names[-1].replace("to under inf", "or more")
    if isinstance(bins, int):  # The last group holds the highest value too.
        names[-1], edges[-1] = names[-1].replace("under ", ""), np.inf
    return pd.cut(numbers, edges, right=False, labels=names).array


def _rates(trials: Trials, net: Array) -> dict[str, float]:
    rates, genuine = ErrorRates(trials), int(trials.genuine.sum())
    names = [f"{rate}{end}" for rate in ("far", "frr", "eer") for end in ("", "_low", "_high")]
    row = dict.fromkeys(names, np.nan) | rates.at_threshold(net >= 0)
    if 0 < genuine < len(net):
        row |= rates.equal_error(net)
    counts = {"genuine": genuine, "impostor": len(net) - genuine}
    return row | {"people": len(pd.unique(trials.actual))} | counts
