"""Plots of reports and comparisons. Each draws on `ax` or a new figure, and returns the figure.

The curves take one report, for its modalities and their fusion, or several reports by name.
Lines differ in dashes as well as in colour, so they can be told apart in grey.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from biochord import metrics
from biochord.arrays import Array
from biochord.errors import InputError
from biochord.evaluation.output import Result
from biochord.modalities.eeg.montage import site

if TYPE_CHECKING:  # Results draw their own pages with this module, so it cannot import them.
    from biochord.evaluation import Comparison, Groups, Report, Stress, Systems

Reports: TypeAlias = "Report | Mapping[Any, Report] | Sequence[Report]"

_GENUINE, _IMPOSTOR, _FUSED = "#0072b2", "#d55e00", "#111111"
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")
_DET_TICKS = np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40])
_WIDE_TICKS = np.array([0.01, 0.1, 1, 5, 20, 50, 80, 95])
# Probit axes end at 60%. They reach 99% if a curve never has both of its rates below 20%.
_END, _WIDE_END, _WEAK = 0.6, 0.99, 0.2
_DASHES = ("--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
_MOST_POINTS = 3000  # Of each kind in a scatter plot.
_BAND_POINTS = 80
_MOST_NAMED = 5  # People in a zoo plot; more names would overlap.


def det(report: Reports, ax: Axes | None = None, *, bands: bool = False) -> Figure:
    """FRR against FAR on probit axes. Dots mark what the cross-fitted thresholds gave.

    `bands` adds each FRR's 95% interval over people. A rate of 0 is drawn at the edge.
    """
    ax = _axes(ax, report, "DET", "False accept rate (%)", "False reject rate (%)")
    curves = list(_curves(report))
    floors = _floors([[(~g).sum(), g.sum()] for g in (c[0].decided.trials.genuine for c in curves)])
    for own, label, style in curves:
        (scores, accepted), trials = own.outcomes(label), own.decided.trials
        genuine = trials.genuine
        far, frr, _ = metrics.roc(scores[genuine], scores[~genuine])
        ax.plot(_probit(far, floors[0]), _probit(frr, floors[1]), **style)
        point = [accepted[~genuine].mean(), 1 - accepted[genuine].mean()]
        ax.plot(*_probit(point, floors), "o", color=style["color"])
        if bands:
            at = np.linspace(ndtri(floors[0]), ndtri(_WIDE_END), _BAND_POINTS)
            ends = _probit(
                metrics.det_band(scores, trials.claimed, trials.actual, ndtr(at)), floors[1]
            )
            ax.fill_between(at, ends[0], ends[1], color=style["color"], alpha=0.13, linewidth=0)
    return _finish(_probit_axes(ax, floors))


def open_set(report: Reports, ax: Axes | None = None) -> Figure:
    """FNIR against FPIR on probit axes, with the probe's fold as the gallery."""
    names = ("False positive identification rate (%)", "False negative identification rate (%)")
    ax = _axes(ax, report, "Open-set identification", *names)
    curves = list(_curves(report))
    floors = _floors([[own.decided.trials.genuine.sum()] * 2 for own, *_ in curves])
    for own, label, style in curves:
        fpir, fnir, _ = metrics.open_set(own.outcomes(label)[0], *_searches(own))
        ax.plot(_probit(fpir, floors[0]), _probit(fnir, floors[1]), **style)
    return _finish(_probit_axes(ax, floors))


def roc(report: Reports, ax: Axes | None = None) -> Figure:
    """The share of genuine trials accepted against FAR, on a log axis."""
    ax = _axes(ax, report, "ROC", "False accept rate (%)", "Genuine trials accepted (%)")
    impostors = 2
    for own, label, style in _curves(report):
        scores, genuine = own.outcomes(label)[0], own.decided.trials.genuine
        curve, impostors = (
            metrics.roc(scores[genuine], scores[~genuine]),
            max(impostors, (~genuine).sum()),
        )
        ax.semilogx(100 * curve.far, 100 * (1 - curve.frr), **style)
    ax.set_xlim(100 / impostors, 100)
    ax.xaxis.set_major_formatter("{x:g}")
    return _finish(ax)


def cmc(report: Reports, ax: Axes | None = None) -> Figure:
    """How often the right person is among the first k, of those in the probe's fold."""
    ax = _axes(ax, report, "Identification", "Rank", "Probes identified (%)")
    for own, label, style in _curves(report):
        curve = metrics.cmc(own.outcomes(label)[0], *_searches(own))[:20]
        ax.plot(np.arange(len(curve)) + 1, 100 * curve, marker=".", **style)
    ax.locator_params(axis="x", integer=True)
    ax.set_ylim(top=min(ax.get_ylim()[1], 100.5))
    return _finish(ax)


def zoo(report: Report, label: str = "fused", ax: Axes | None = None) -> Figure:
    """Each person's mean genuine and impostor score, with the quartiles. Few worms are named."""
    ax = _axes(ax, report, f"Zoo, {_plain(label)}", "Mean genuine score", "Mean impostor score")
    trials = report.decided.trials
    people = metrics.zoo(report.outcomes(label)[0], trials.claimed, trials.actual)
    animals = {"": ("#999999", "."), "dove": (_GENUINE, "o"), "chameleon": (_COLOURS[2], "s")}
    animals |= {"phantom": (_COLOURS[3], "^"), "worm": (_IMPOSTOR, "X")}
    for animal, (colour, marker) in animals.items():
        if (own := people.animal == animal).any():
            name = f"{animal or 'other'}s ({own.sum()})"
            ax.plot(people.genuine[own], people.impostor[own], marker, color=colour, label=name)
    for draw, means in ((ax.axvline, people.genuine), (ax.axhline, people.impostor)):
        for quartile in np.nanquantile(means, [0.25, 0.75]):
            draw(quartile, color="#777777", linewidth=0.7, linestyle=":")
    worms = np.flatnonzero(people.animal == "worm")
    for i in worms if len(worms) <= _MOST_NAMED else ():
        at = people.genuine[i], people.impostor[i]
        ax.annotate(_plain(people.person[i]), at, (4, 3), textcoords="offset points", size=7)
    ax.grid(False)
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3, fontsize="small", frameon=False
    )
    return cast("Figure", ax.figure)


def rates(result: Systems | Groups, rate: str = "eer", ax: Axes | None = None) -> Figure:
    """The "eer", "frr" or "far" of each system, swept value or group, with its 95% interval."""
    if rate not in ("eer", "frr", "far"):
        raise InputError(f'rate must be "eer", "frr" or "far", got {rate!r}.')
    name = _plain(result.summary().columns.name or "system")
    table, measure = result.table, f"{rate.upper()} (%), with its 95% interval"
    if not pd.api.types.is_numeric_dtype(table.index):
        return _dots(_axes(ax, result, f"By {name}", measure, ""), table, rate, _GENUINE)
    ax, table = _axes(ax, result, f"By {name}", name, measure), table.sort_index()
    at = table.index.to_numpy(float)
    ax.vlines(
        at, 100 * table[f"{rate}_low"], 100 * table[f"{rate}_high"], alpha=0.5, color=_GENUINE
    )
    ax.plot(at, 100 * table[rate], "o-", color=_GENUINE, clip_on=False)
    if at[0] > 0 and at[-1] >= 10 * at[0]:
        ax.set_xscale("log")
        ax.minorticks_off()
    ax.set_xticks(at, [f"{value:g}" for value in at])
    ax.set_ylim(bottom=0)
    return cast("Figure", ax.figure)


def parts(table: pd.DataFrame, kind: str | None = None, ax: Axes | None = None) -> Figure:
    """The EERs of `identity_by_part` for one kind of part: by default the bands, or the blocks."""
    kind = kind or table.index[-1][0]
    ax = _axes(ax, table, f"Each {kind} alone", "EER (%), with its 95% interval", "")
    return _dots(ax, _of_kind(table, kind), "eer", _GENUINE)


def scalp(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The EEG channels' EERs of `identity_by_part` on the head. Dark places tell people apart."""
    import mne

    eers = 100 * _of_kind(table, "channel")["eer"]
    montage = mne.channels.make_standard_montage("spherical_1005")
    spelt = {name.casefold(): name for name in montage.ch_names}
    placed = {spelt[site(name)]: eer for name, eer in eers.items() if site(name) in spelt}
    if len(placed) < 3:
        raise InputError(
            f"A scalp map needs three channels with 10-05 names such as Cz; got "
            f'{", ".join(eers.index)}. Use plots.parts(table, "channel").'
        )
    ax, values = _axes(ax, table, "Each channel alone", "", ""), np.array([*placed.values()])
    ax.grid(False)
    info = mne.create_info(list(placed), 1, "eeg").set_montage(montage)
    # MNE cannot triangulate electrodes on one circle, as a headband's are. Move each by 0.1 mm.
    for channel, nudge in zip(
        info["chs"], np.random.default_rng(0).normal(0, 1e-4, (len(placed), 3)), strict=True
    ):
        channel["loc"][:3] += nudge
    # A spline would invent values beyond the electrodes' own.
    image, _ = mne.viz.plot_topomap(
        values,
        info,
        names=list(placed),
        contours=0,
        image_interp="linear",
        res=256,
        cmap="Blues_r",
        vlim=(values.min(), values.max()),
        axes=ax,
        show=False,
    )
    for text in ax.texts:
        text.set(fontsize=6, bbox={"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.8})
    ax.figure.colorbar(image, ax=ax, label="EER (%)", shrink=0.8)
    return cast("Figure", ax.figure)


def distributions(report: Report, label: str = "fused", ax: Axes | None = None) -> Figure:
    """Genuine, impostor and any attack scores of a modality, or fused."""
    scores, _ = report.outcomes(label)
    ax = _axes(ax, report, f"Scores, {_plain(label)}", "Score", "Density")
    genuine, scored = report.decided.trials.genuine, np.isfinite(scores)
    forged = np.empty(0)
    if (attacks := report.decided.attacks) is not None:
        own = (
            attacks.fused
            if label == "fused"
            else attacks.trials.scores.T[report.labels.index(label)]
        )
        forged = own[np.isfinite(own)]
    edges = np.histogram_bin_edges(np.r_[scores[scored], forged], 50).tolist()
    for name, kind, colour in (("impostor", ~genuine, _IMPOSTOR), ("genuine", genuine, _GENUINE)):
        if (kind & scored).any():
            ax.hist(scores[kind & scored], edges, density=True, alpha=0.6, color=colour, label=name)
    if len(forged):
        ax.hist(forged, edges, density=True, histtype="step", color=_FUSED, label="attack")
    return _finish(ax)


def per_person(report: Report, ax: Axes | None = None, most: int = 15) -> Figure:
    """The people with the most fused errors: rejected themselves, or imitated by others."""
    ax = _axes(ax, report, "People with the most errors", "Error rate (%)", "")
    rates = 100 * report.per_person()[["frr", "far"]].fillna(0)
    worst = rates.loc[rates.sum(axis=1).nlargest(most).index[::-1]]
    rows = np.arange(len(worst))
    ax.barh(rows + 0.2, worst["frr"], 0.4, color=_GENUINE, label="rejected (FRR)")
    ax.barh(rows - 0.2, worst["far"], 0.4, color=_IMPOSTOR, label="others got in (FAR)")
    ax.set_yticks(rows, [_plain(person) for person in worst.index])
    ax.set_xlim(left=0)
    return _finish(ax, "lower right")


def boundary(report: Report, fold: int = 0, ax: Axes | None = None) -> Figure:
    """One fold's trials by their two modalities' scores, over the region that its rule accepts."""
    decided = report.decided
    if decided.trials.scores.shape[1] != 2 or len(report.labels) != 2:
        raise InputError("A boundary needs two modalities, fused by score or by vote.")
    rule = report.settings["fusion"]
    ax = _axes(
        ax, report, f"What {rule} accepts", *(f"{_plain(name)} score" for name in report.labels)
    )
    trials = decided.trials.rows(decided.fold == fold)
    for name, kind, colour in (
        ("impostor", ~trials.genuine, _IMPOSTOR),
        ("genuine", trials.genuine, _GENUINE),
    ):
        points = trials.scores[kind][:: kind.sum() // _MOST_POINTS + 1]
        ax.scatter(
            points[:, 0],
            points[:, 1],
            s=9,
            color=colour,
            alpha=0.6,
            linewidths=0,
            label=name,
            zorder=2,
        )
    x, y = np.meshgrid(np.linspace(*ax.get_xlim(), 200), np.linspace(*ax.get_ylim(), 200))
    grid = np.column_stack([x.ravel(), y.ravel()])
    accepted = decided.calibrations[fold].decide(grid, np.ones_like(grid)).accepted.reshape(x.shape)
    ax.contourf(x, y, accepted, [0.5, 1.5], colors=[_GENUINE], alpha=0.12)
    return _finish(ax, "upper left")


def ranking(comparison: Comparison, ax: Axes | None = None) -> Figure:
    """Each strategy's EER with its 95% interval, best on top. Single modalities are grey."""
    report = comparison.reports[comparison.recommended]
    ax = _axes(ax, report, "Strategies", "EER (%), with its 95% interval", "")
    table = comparison.table
    colours = ["#888888" if name in report.labels else _GENUINE for name in table.index]
    return _dots(ax, table.set_axis(comparison.summary().index), "eer", colours)


def troubles(stress: Stress, ax: Axes | None = None) -> Figure:
    """Under each trouble, strangers accepted to the left and owners turned away to the right."""
    ax = _axes(ax, stress, "Under trouble", "Strangers accepted (%)  |  Owners turned away (%)", "")
    table = stress.table[::-1]
    rows, rates = np.arange(len(table)), 100 * table[["far", "far_alone", "frr", "unusable"]]
    ax.barh(rows, -rates["far_alone"], 0.7, color=_IMPOSTOR, alpha=0.3, label="FAR, enrolled alone")
    ax.barh(rows, -rates["far"], 0.7, color=_IMPOSTOR, label="FAR")
    ax.barh(rows, rates["frr"], 0.7, color=_GENUINE, label="FRR")
    ax.barh(rows, rates["unusable"], 0.7, color="#bbbbbb", label="of which unusable")
    ax.axvline(-100 * stress.settings["far"], color=_FUSED, linestyle=":", label="FAR asked")
    ax.set_yticks(rows, [_plain(name, 45) for name in stress.summary().index[::-1]])
    ax.set_xscale("symlog", linthresh=5)
    ticks = np.array([-100, -30, -10, -3, 0, 3, 10, 30, 100])
    ax.set_xticks(ticks, [str(abs(tick)) for tick in ticks])
    ax.set(xlim=(-100, 100), ylim=(-0.6, len(rows) - 0.4))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return cast("Figure", ax.figure)


def _named(reports: Mapping[Any, Report] | Sequence[Report]) -> Mapping[Any, Report]:
    if not isinstance(reports, Mapping):
        return {f"{i}: {' + '.join(one.labels)}": one for i, one in enumerate(reports, 1)}
    setting = getattr(reports, "setting", None) or ""  # Of a sweep.
    return {f"{setting} {value}".strip(): one for value, one in reports.items()}


def _curves(reports: Reports) -> Iterator[tuple[Report, str, dict[str, Any]]]:
    """What to draw: a report, its modality or "fused", and the line's style."""
    if isinstance(reports, Mapping | Sequence):
        lines, fused = [(name, one, "fused") for name, one in _named(reports).items()], False
    else:
        lines = [(label, reports, label) for label in reports.labels]
        fused = len(lines) > 1 or bool(reports.forgery_score)
    dashes: Sequence[Any] = _DASHES if fused else ("-", *_DASHES)
    for i, (name, report, label) in enumerate(lines):
        style = {"color": _COLOURS[i % len(_COLOURS)], "linestyle": dashes[i % len(dashes)]}
        yield report, label, style | {"label": _plain(name)}
    if fused:
        yield lines[0][1], "fused", {"label": "fused", "color": _FUSED, "linewidth": 2.2}


def _searches(report: Report) -> tuple[Array, Array, Array]:
    """Claimed, actual and a number for each search, since a splitter may test a probe again."""
    trials, fold = report.decided.trials, report.decided.fold
    return trials.claimed, trials.actual, pd.factorize(trials.probe)[0] * (fold.max() + 1) + fold


def _floors(counts: Sequence[Sequence[int]]) -> Array:
    """Where each axis draws a rate of 0: at half of one error."""
    floors: Array = np.maximum(0.5 / np.max(counts, axis=0), 5e-6)
    return floors


def _probit(rate: Any, floor: Any) -> Array:
    deviates: Array = ndtri(np.clip(rate, floor, 0.999))
    return deviates


def _probit_axes(ax: Axes, floors: Array) -> Axes:
    points = [np.asarray(line.get_xydata()).max(axis=1) for line in ax.lines]
    wide = any(own.min() > ndtri(_WEAK if len(own) > 1 else _END) for own in points)
    every, end = (_WIDE_TICKS, ndtri(_WIDE_END)) if wide else (_DET_TICKS, ndtri(_END))
    for axis, floor in zip((ax.xaxis, ax.yaxis), floors, strict=True):
        ticks = every[(100 * floor <= every) & ((every != 0.5) | (floor > 1e-3))]
        axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    left, bottom = ndtri(floors) - 0.1
    ax.set(xlim=(left, end), ylim=(bottom, end))
    return ax


def _dots(ax: Axes, table: pd.DataFrame, rate: str, colours: Any) -> Figure:
    """A rate with its interval for each row, the first on top."""
    rows = np.arange(len(table))[::-1]
    low, high = 100 * table[f"{rate}_low"], 100 * table[f"{rate}_high"]
    ax.hlines(rows, low, high, colors=colours, alpha=0.5)
    ax.scatter(100 * table[rate], rows, c=colours, zorder=3, clip_on=False)
    ax.set_yticks(rows, [_plain(name) for name in table.index])
    ax.set(xlim=(0, None), ylim=(-0.6, len(rows) - 0.4))
    return cast("Figure", ax.figure)


def _of_kind(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    if kind not in (kinds := table.index.unique("kind")):
        raise InputError(f"No part is a {kind}; there is {', '.join(kinds)}.")
    return table.xs(kind)


def _caveats(result: Reports | Result | pd.DataFrame) -> list[str]:
    if isinstance(result, pd.DataFrame):
        return list(result.attrs.get("caveats", ()))
    if isinstance(result, Mapping | Sequence):
        return [*dict.fromkeys(c for one in _named(result).values() for c in one.caveats)]
    return result.caveats


def _axes(
    ax: Axes | None, result: Reports | Result | pd.DataFrame, title: str, x: str, y: str
) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=(5, 4), layout="constrained").add_subplot()
    made_up = [caveat for caveat in _caveats(result) if " " not in caveat]
    ax.set(title=f"{title} ({', '.join(made_up)})" if made_up else title, xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def _finish(ax: Axes, corner: Any = "best") -> Figure:
    ax.legend(loc=corner, fontsize="small")
    return cast("Figure", ax.figure)


def _plain(text: object, most: int = 30) -> str:
    """Users' text, which matplotlib would read as a formula between dollar signs."""
    return str(text)[:most].replace("$", r"\$")
