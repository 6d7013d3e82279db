"""Plots of reports and comparisons. Each draws on `ax` or a new figure, and returns the figure.

The curves take one report, for its modalities and their fusion, several reports by name, or a
comparison. They are the whole system's, checks included. A new figure is one column wide. Lines
differ in dashes and areas in hatching, as well as in colour, so they can be told apart in grey.
"""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from biochord import metrics
from biochord.arrays import Array
from biochord.errors import InputError, printable
from biochord.evaluation.output import Result
from biochord.modalities.eeg.montage import site

if TYPE_CHECKING:  # Results draw their own pages with this module, so it cannot import them.
    from biochord.evaluation import Comparison, Groups, Report, Stress, Systems

Reports: TypeAlias = "Report | Comparison | Mapping[Any, Report] | Sequence[Report]"
_Drawn: TypeAlias = "Reports | Result | pd.DataFrame"

_GENUINE, _IMPOSTOR, _FUSED = "#0072b2", "#d55e00", "#111111"
# All are dark, since a thin light line fades in grey print.
_COLOURS = ("#0072b2", "#d55e00", "#007a55", "#882255", "#555555", "#997700", "#332288")
_DET_TICKS = np.array([0.001, 0.01, 0.1, 1, 5, 20, 50])
_WIDE_TICKS = np.array([0.01, 1, 10, 50, 90])
# Probit axes end at 60%. They reach 99% if a curve never has both of its rates below 20%.
_END, _WIDE_END, _WEAK = 0.6, 0.99, 0.2
_DASHES = ("--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
_MOST_POINTS = 3000  # Of each kind in a scatter plot.
_BAND_FARS = 80  # Where the interval is taken along a curve.
_RINGS = "osD^vP"
_MOST_STRATEGIES = 3  # Of a comparison in one plot of curves; more could not be told apart.
_COLUMN, _FONT = (3.5, 2.9), 8  # A journal's column in inches, and its text in points.
_ROW = 0.15  # Inches for each row of a plot that lists them. Its title and axis take 8 more.
_MOST_NAMED = 5  # People in a zoo plot; more names would overlap.


def det(report: Reports, ax: Axes | None = None, *, bands: bool = False) -> Figure:
    """FRR against FAR on probit axes. A ring marks each system's threshold.

    `bands` adds the FRR's 95% interval over people, to the fused curves. A rate of 0 is drawn at
    half of one error.
    """
    ax = _axes(ax, report, "DET", "False accept rate (%)", "False reject rate (%)")
    curves, keys = list(_curves(report)), []
    floors = _floors([[(~g).sum(), g.sum()] for g in (c[0].decided.trials.genuine for c in curves)])
    for (own, label, style), ring in zip(curves, cycle(_RINGS)):
        net, trials, colour = own.outcomes(label).net, own.decided.trials, style["color"]
        far, frr, _ = metrics.roc(net[trials.genuine], net[~trials.genuine])
        line = ax.plot(_probit(far, floors[0]), _probit(frr, floors[1]), **style)
        got = metrics.rates(net[trials.genuine], net[~trials.genuine], 0)
        at = _probit([got.far, got.frr], floors)
        keys.append((*line, *ax.plot(*at, ring, color=colour, fillstyle="none", markersize=5)))
        if bands and (label == "fused" or len(curves) == 1):
            at = np.linspace(ndtri(floors[0]), ndtri(_WIDE_END), _BAND_FARS)
            low, high = _probit(metrics.det_band(net, *_searches(own)[:2], ndtr(at)), floors[1])
            ax.fill_between(at, low, high, color=colour, alpha=0.07, linewidth=0, zorder=0)
    names = [style["label"] for *_, style in curves]
    return _finish(_probit_axes(ax, floors), handles=keys, labels=names)


def open_set(report: Reports, ax: Axes | None = None) -> Figure:
    """FNIR against FPIR on probit axes, with the probe's fold as the gallery."""
    names = ("False positive identifications (%)", "False negative identifications (%)")
    ax = _axes(ax, report, "Open-set identification", *names)
    curves = list(_curves(report))
    floors = _floors([[own.decided.trials.genuine.sum()] * 2 for own, *_ in curves])
    for own, label, style in curves:
        fpir, fnir, _ = metrics.open_set(own.outcomes(label).net, *_searches(own))
        ax.plot(_probit(fpir, floors[0]), _probit(fnir, floors[1]), **style)
    return _finish(_probit_axes(ax, floors))


def roc(report: Reports, ax: Axes | None = None) -> Figure:
    """The share of genuine trials accepted against FAR, on a log axis."""
    ax = _axes(ax, report, "ROC", "False accept rate (%)", "Genuine trials accepted (%)")
    impostors = 2
    for own, label, style in _curves(report):
        scores, genuine = own.outcomes(label).net, own.decided.trials.genuine
        far, frr, _ = metrics.roc(scores[genuine], scores[~genuine])
        ax.semilogx(100 * far[far > 0], 100 * (1 - frr[far > 0]), **style)
        impostors = max(impostors, (~genuine).sum())
    ax.set_xlim(100 / impostors, 100)
    ax.xaxis.set_major_formatter("{x:g}")
    return _finish(ax)


def cmc(report: Reports, ax: Axes | None = None) -> Figure:
    """How often the right person is among the first k, of those in the probe's fold.

    It ranks by the matcher's scores, as `identify` does.
    """
    ax = _axes(ax, report, "Identification", "Rank", "Probes identified (%)")
    for own, label, style in _curves(report):
        curve = metrics.cmc(own.outcomes(label).scores, *_searches(own))[:20]
        ax.plot(np.arange(len(curve)) + 1, 100 * curve, **style)
    ax.locator_params(axis="x", integer=True)
    ax.set_ylim(top=min(ax.get_ylim()[1], 100.5))
    return _finish(ax)


def zoo(report: Report, label: str = "fused", ax: Axes | None = None) -> Figure:
    """Each person's mean genuine and impostor score, with the quartiles. Few worms are named."""
    ax = _axes(ax, report, f"Zoo, {_plain(label)}", "Mean genuine score", "Mean impostor score")
    trials = report.decided.trials
    people = metrics.zoo(report.outcomes(label).scores, trials.claimed, trials.actual)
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
    return _finish(ax, below=3)


def rates(result: Systems | Groups, rate: str = "eer", ax: Axes | None = None) -> Figure:
    """The "eer", "frr" or "far" of each system, swept value or group, with its 95% interval."""
    name = _plain(result.summary().columns.name or "system")
    table, measure = result.table, _measure(rate)
    if not pd.api.types.is_numeric_dtype(table.index):
        return _dots(_axes(ax, result, f"By {name}", measure, ""), table, rate)
    ax, table = _axes(ax, result, f"By {name}", name, measure), table.sort_index()
    at = table.index.to_numpy(float)
    low, high = 100 * table[f"{rate}_low"], 100 * table[f"{rate}_high"]
    ax.vlines(at, low, high, alpha=0.5, color=_GENUINE)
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
    ax = _axes(ax, table, f"Each {kind} alone", _measure("eer"), "")
    return _dots(ax, _of_kind(table, kind), "eer")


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
    nudges = np.random.default_rng(0).normal(0, 1e-4, (len(placed), 3))
    for channel, nudge in zip(info["chs"], nudges, strict=True):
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
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.8)
    bar.set_label("EER (%)", size=_font(ax))
    bar.ax.tick_params(labelsize=_font(ax))
    return cast("Figure", ax.figure)


def distributions(report: Report, label: str = "fused", ax: Axes | None = None) -> Figure:
    """The `net` scores of genuine, impostor and any attack trials. The threshold is at 0."""
    ax = _axes(ax, report, f"Scores, {_plain(label)}", "Score less the threshold", "Density")
    net, genuine = report.outcomes(label).net, report.decided.trials.genuine
    kinds = {"impostor": net[~genuine], "genuine": net[genuine]}
    if (attacks := report.decided.attacks) is not None:
        column = None if label == "fused" else report.labels.index(label)
        kinds["attack"] = attacks.outcomes(column).net
    kinds = {name: own[np.isfinite(own)] for name, own in kinds.items()}
    edges = np.histogram_bin_edges(np.concatenate([*kinds.values()]), 50).tolist()
    styles: list[dict[str, Any]] = [
        {"histtype": "stepfilled", "color": _IMPOSTOR, "alpha": 0.4},
        {"histtype": "step", "color": _GENUINE, "hatch": "////"},
        {"histtype": "step", "color": _FUSED},
    ]
    for (name, own), style in zip(kinds.items(), styles, strict=False):
        if len(own):
            ax.hist(own, edges, density=True, label=name, **style)
    ax.axvline(0, color=_FUSED, linestyle=":", linewidth=1)
    return _finish(ax)


def per_person(report: Report, ax: Axes | None = None, most: int = 12) -> Figure:
    """The people with the most fused errors: rejected themselves, or imitated by others."""
    ax = _axes(ax, report, "People with the most errors", "Error rate (%)", "")
    rates = 100 * report.per_person()[["frr", "far"]].fillna(0)
    worst = rates.loc[rates.sum(axis=1).nlargest(most).index[::-1]]
    rows = np.arange(len(worst))
    ax.barh(rows + 0.2, worst["frr"], 0.4, color=_GENUINE, label="rejected (FRR)")
    ax.barh(rows - 0.2, worst["far"], 0.4, color=_IMPOSTOR, alpha=0.5, label="others got in (FAR)")
    ax.set_yticks(rows, [_plain(person) for person in worst.index])
    ax.set_xlim(left=0)
    return _finish(ax, below=2)


def boundary(report: Report, fold: int = 0, ax: Axes | None = None) -> Figure:
    """One fold's trials by their two modalities' scores, over the region that its rule accepts."""
    decided = report.decided
    if decided.trials.scores.shape[1] != 2 or len(report.labels) != 2:
        raise InputError("A boundary needs two modalities, fused by score or by vote.")
    names = (f"{_plain(name)} score" for name in report.labels)
    ax = _axes(ax, report, f"What {report.settings['fusion']} accepts", *names)
    trials = decided.trials.rows(decided.fold == fold)
    for name, kind, style in (
        ("impostor", ~trials.genuine, {"marker": "x", "color": _IMPOSTOR, "alpha": 0.4}),
        ("genuine", trials.genuine, {"marker": "o", "color": _GENUINE}),
    ):
        points = trials.scores[kind][:: kind.sum() // _MOST_POINTS + 1]
        ax.plot(*points.T, linestyle="", markersize=2.5, markeredgewidth=0.6, label=name, **style)
    x, y = np.meshgrid(np.linspace(*ax.get_xlim(), 200), np.linspace(*ax.get_ylim(), 200))
    grid = np.column_stack([x.ravel(), y.ravel()])
    accepted = decided.calibrations[fold].decide(grid, np.ones_like(grid)).accepted.reshape(x.shape)
    ax.contourf(x, y, accepted, [0.5, 1.5], colors=[_GENUINE], alpha=0.12)
    return _finish(ax, loc="upper left")


def ranking(comparison: Comparison, ax: Axes | None = None, *, rate: str = "eer") -> Figure:
    """Each strategy's "eer" or "frr" with its 95% interval. Single modalities are hollow."""
    ax = _axes(ax, comparison, "Strategies", _measure(rate), "")
    table = comparison.table.set_axis(comparison.summary().index).sort_values(rate, kind="stable")
    return _dots(ax, table, rate, hollow=table["p"].isna())


def troubles(stress: Stress, ax: Axes | None = None) -> Figure:
    """Under each trouble, the FAR to the left and the FRR to the right. It is two columns wide."""
    ax = _axes(ax, stress, "Under trouble", "FAR (%)  |  FRR (%)", "", columns=2)
    table = stress.table[::-1]
    rows, rates = np.arange(len(table)), 100 * table[["far", "far_alone", "frr", "unusable"]]
    ax.barh(rows, -rates["far_alone"], 0.7, color=_IMPOSTOR, alpha=0.3, label="FAR, enrolled alone")
    ax.barh(rows, -rates["far"], 0.7, color=_IMPOSTOR, hatch="////", label="FAR")
    ax.barh(rows, rates["frr"], 0.7, color=_GENUINE, label="FRR")
    ax.barh(rows, rates["unusable"], 0.7, color="#bbbbbb", label="of which unusable")
    ax.axvline(-100 * stress.settings["far"], color=_FUSED, linestyle=":", label="FAR asked")
    ax.set_yticks(rows, [_plain(name, 45) for name in stress.summary().index[::-1]])
    ax.set_xscale("symlog", linthresh=5)
    ticks = np.array([-100, -30, -10, -3, 0, 3, 10, 30, 100])
    ax.set_xticks(ticks, [str(abs(tick)) for tick in ticks])
    ax.set(xlim=(-100, 100), ylim=(-0.6, len(rows) - 0.4))
    return _finish(ax, below=3)


def as_svg(plot: Callable[..., Any], result: Result, size: tuple[float, float] = (4.8, 3.8)) -> str:
    """A plot as a base64 image, which can run no script, and is the same on every run."""
    figure, stream = Figure(figsize=size, layout="constrained"), io.BytesIO()
    plot(result, ax=figure.add_subplot())
    with (
        matplotlib.rc_context({"svg.hashsalt": "biochord", "svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        # The browser draws the text, so a letter that matplotlib's font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return base64.b64encode(stream.getvalue()).decode()


def _named(reports: Mapping[Any, Report] | Sequence[Report]) -> Mapping[Any, Report]:
    if not isinstance(reports, Mapping):
        return {f"{i}: {' + '.join(one.labels)}": one for i, one in enumerate(reports, 1)}
    setting = getattr(reports, "setting", None) or ""  # Of a sweep.
    return {f"{setting} {value}".strip(): one for value, one in reports.items()}


def _curves(reports: Reports) -> Iterator[tuple[Report, str, dict[str, Any]]]:
    """What to draw: a report, its modality or "fused", and the line's style."""
    fused = False
    if isinstance(reports, Mapping | Sequence):
        lines = [(name, one, "fused") for name, one in _named(reports).items()]
    elif hasattr(reports, "recommended"):
        compared = cast("Comparison", reports)
        ranked = dict.fromkeys([compared.recommended, *compared.table.index])
        best = [(k, compared.reports[k], "fused") for k in ranked if k in compared.reports]
        singles = [(f"{label} alone", best[0][1], label) for label in best[0][1].labels]
        lines = best[:_MOST_STRATEGIES] + singles
    else:
        lines = [(label, reports, label) for label in reports.labels]
        fused = len(lines) > 1 or bool(reports.forgery_score)
    dashes: Sequence[Any] = _DASHES if fused else ("-", *_DASHES)
    for i, (name, report, label) in enumerate(lines):
        style = {"color": _COLOURS[i % len(_COLOURS)], "linestyle": dashes[i % len(dashes)]}
        yield report, label, style | {"label": _plain(name), "linewidth": 1.2}
    if fused:
        style = {"label": "fused", "color": _FUSED, "linewidth": 1.5, "zorder": 1.9}
        yield lines[0][1], "fused", style


def _searches(report: Report) -> tuple[Array, Array, Array]:
    """Claimed, actual and a number for each search, since a splitter may test a probe again."""
    trials, fold = report.decided.trials, report.decided.fold
    return trials.claimed, trials.actual, pd.factorize(trials.probe)[0] * (fold.max() + 1) + fold


def _floors(counts: Sequence[Sequence[int]]) -> Array:
    """Where each axis draws a rate of 0: at half of one error."""
    return np.asarray(np.maximum(0.5 / np.max(counts, axis=0), 5e-6))


def _probit(rate: Any, floor: Any) -> Array:
    return np.asarray(ndtri(np.clip(rate, floor, 0.999)))


def _probit_axes(ax: Axes, floors: Array) -> Axes:
    points = [np.asarray(line.get_xydata()).max(axis=1) for line in ax.lines]
    wide = any(own.min() > ndtri(_WEAK if len(own) > 1 else _END) for own in points)
    every, end = (_WIDE_TICKS, ndtri(_WIDE_END)) if wide else (_DET_TICKS, ndtri(_END))
    for axis, floor in zip((ax.xaxis, ax.yaxis), floors, strict=True):
        ticks = every[100 * floor <= every]
        axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    left, bottom = ndtri(floors) - 0.15
    ax.set(xlim=(left, end), ylim=(bottom, end))
    return ax


def _measure(rate: str) -> str:
    if rate not in ("eer", "frr", "far"):
        raise InputError(f'rate must be "eer", "frr" or "far", got {rate!r}.')
    return f"{rate.upper()} (%), 95% interval"


def _dots(ax: Axes, table: pd.DataFrame, rate: str, hollow: Any = False) -> Figure:
    """A rate with its interval for each row, the first on top."""
    rows = np.arange(len(table))[::-1]
    low, high = 100 * table[f"{rate}_low"], 100 * table[f"{rate}_high"]
    ax.hlines(rows, low, high, colors=_GENUINE, linewidth=1)
    faces = np.atleast_1d(np.where(hollow, "white", _GENUINE))
    ax.scatter(100 * table[rate], rows, 18, faces, edgecolors=_GENUINE, zorder=3, clip_on=False)
    ax.set_yticks(rows, [_plain(name) for name in table.index])
    ax.set(xlim=(0, None), ylim=(-0.6, len(rows) - 0.4))
    return cast("Figure", ax.figure)


def _of_kind(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    if kind not in (kinds := table.index.unique("kind")):
        raise InputError(f"No part is a {kind}; there is {', '.join(kinds)}.")
    return table.xs(kind)


def _caveats(result: _Drawn) -> list[str]:
    if isinstance(result, pd.DataFrame):
        return list(result.attrs.get("caveats", ()))
    every = _named(result).values() if isinstance(result, Mapping | Sequence) else [result]
    return [*dict.fromkeys(caveat for one in every for caveat in one.caveats)]


def _axes(ax: Axes | None, result: _Drawn, title: str, x: str, y: str, *, columns: int = 1) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        rows = 0 if y or not isinstance(result, Result) else len(result.summary())
        size = columns * _COLUMN[0], max(_COLUMN[1], _ROW * (rows + 8))
        ax = plt.figure(figsize=size, dpi=150, layout="constrained").add_subplot()
        ax.tick_params(labelsize=_FONT)
        for text in (ax.xaxis.label, ax.yaxis.label):
            text.set_fontsize(_FONT)
    made_up = [caveat for caveat in _caveats(result) if " " not in caveat]
    ax.set_title(f"{title} ({', '.join(made_up)})" if made_up else title, size=_font(ax) + 1)
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def _font(ax: Axes) -> float:
    return float(ax.xaxis.label.get_fontsize())


def _finish(ax: Axes, below: int = 0, **legend: Any) -> Figure:
    """Add the legend: where it hides least, or in so many columns `below` the plot."""
    if below:
        legend |= {"loc": "upper center", "bbox_to_anchor": (0.4, 0), "borderaxespad": 4.5}
        legend |= {"ncols": below, "frameon": False, "handlelength": 1.5, "columnspacing": 1}
    ax.legend(**{"fontsize": _font(ax) - 1, "handlelength": 3} | legend)
    return cast("Figure", ax.figure)


def _plain(text: object, most: int = 30) -> str:
    """Users' text, which matplotlib would read as a formula between dollar signs."""
    return printable(text)[:most].replace("$", r"\$")
