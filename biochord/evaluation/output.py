"""Results as text, as HTML and as files."""

import json
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from biochord import __version__
from biochord.datasets.tables import write_csv
from biochord.errors import InputError, file_errors, printable

_TITLES = {"matcher_eer": "Matcher's EER", "sasv_eer": "SASV-EER", "spoof_eer": "SPF-EER"}
_MAIN_RATES = ("far", "frr", "eer", "matcher_eer", "iapar", "sasv_eer", "bpcer", "fta", "fte")
_CAVEATS = {
    "simulated": "These people are simulated: the figures say nothing about real accuracy.",
    "chimeric": "These people are chimeric, paired from separate data sets. Their modalities are "
    "independent, as a real person's may not be.",
}


class Result(ABC):
    """What an evaluation gives. It prints, and shows in a notebook, as an answer with tables.

    Attributes:
        caveats: What must be said beside these figures, such as "simulated".
    """

    caveats: list[str]

    def answer(self) -> str:
        """The finding in a few sentences, if there is one."""
        return ""

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """The main figures as text, in percent."""

    def notes(self) -> list[str]:
        """What to read beside the tables, with the caveats last."""
        return self._notes() + self._caveat_sentences()

    @abstractmethod
    def _notes(self) -> list[str]:
        """The notes before the caveats."""

    def _caveat_sentences(self) -> list[str]:
        return [_CAVEATS.get(caveat, caveat) for caveat in self.caveats]

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        """What to show below the summary, by title."""
        return {}

    def _shown(self) -> tuple[str, dict[str, pd.DataFrame], list[str]]:
        """The answer, tables and notes, with no control character left in users' text."""
        tables = {
            title: table.rename(index=printable, columns=printable).rename_axis(
                columns=table.columns.name and printable(table.columns.name)
            )
            for title, table in {"": self.summary(), **self._more_tables()}.items()
            if len(table)
        }
        return printable(self.answer()), tables, [*map(printable, self.notes())]

    def __repr__(self) -> str:
        answer, tables, notes = self._shown()
        texts = [f"{title}\n{rows.to_string()}".strip("\n") for title, rows in tables.items()]
        return "\n\n".join([answer, *texts, "\n".join(notes)]).strip("\n")

    def _repr_html_(self) -> str:
        answer, tables, notes = self._shown()
        return self._render("fragment", answer=answer, tables=tables, notes=notes)

    def _render(self, template: str, **values: Any) -> str:
        """Fill an HTML template. Every value is escaped."""
        loader = jinja2.PackageLoader("biochord.evaluation")
        pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
        values |= {"caveats": self._caveat_sentences(), "version": __version__}
        return pages.get_template(f"{template}.html").render(values)


def as_records(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """A table's rows by name, with None for NaN, which JSON lacks."""
    return dict(table.astype(object).where(table.notna(), None).to_dict("index"))


def as_json(content: Mapping[str, Any]) -> str:
    """Strict, indented JSON."""
    return json.dumps(content, indent=2, allow_nan=False, default=lambda x: x.item()) + "\n"


def check_writable(folder: str | PathLike[str]) -> None:
    """Refuse a folder that could not be made or written to, without making it."""
    target = Path(folder).absolute()
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is no folder that you may write in.")


def write_together(folder: str | PathLike[str], files: Mapping[str, str | pd.DataFrame]) -> Path:
    """Write texts and CSV tables by name, and give the folder. If interrupted, none is changed."""
    target = Path(folder)
    with file_errors(InputError, f"write to {target}"):
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target) as scratch:
            for name, content in files.items():
                if isinstance(content, str):
                    Path(scratch, name).write_text(content, encoding="utf-8")
                else:
                    write_csv(content, Path(scratch, name))
            for name in files:
                Path(scratch, name).replace(target / name)
    return target


def write_report(folder: str | PathLike[str], content: Any, page: str, **csv: pd.DataFrame) -> Path:
    """Write `report.json`, `report.html` and a CSV file for each table. Gives the page's path."""
    tables = {f"{name}.csv": table for name, table in csv.items()}
    files = {**tables, "report.json": as_json(content), "report.html": page}
    return write_together(folder, files) / "report.html"


class Table(pd.DataFrame):  # type: ignore[misc]
    """A `DataFrame` of text for people to read, whose LaTeX compiles as it is."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """As pandas does it, with `%`, `_` and the like escaped and the figures set right."""
        defaults = {"escape": True, "column_format": "l" + "r" * self.shape[1]}
        return super().to_latex(*arguments, **defaults | options)


def percent(fraction: float) -> str:
    """A fraction in percent, with two decimals, or more where those would show a rate as 0."""
    if np.isnan(fraction):
        return "-"
    return f"{100 * fraction:.2f}" if not 0 < fraction < 5e-5 else f"{100 * fraction:.1g}"


def _with_interval(row: Mapping[str, float], name: str) -> str:
    """Such as "0.52 (0.00-1.56)", in percent."""
    # Beside the EER, the interval of the matcher's would only widen the table.
    if np.isnan(row[name]) or f"{name}_low" not in row or name == "matcher_eer":
        return percent(row[name])
    low, high = 100 * row[f"{name}_low"], 100 * row[f"{name}_high"]
    digits = 1 if high >= 1 else 2
    return f"{percent(row[name])} ({low:.{digits}f}-{high:.{digits}f})"


def main_rates(table: pd.DataFrame, names: Sequence[str] = _MAIN_RATES) -> pd.DataFrame:
    """Those of these rates that a table has, as text in percent."""
    cells = {
        f"{_TITLES.get(name, name.upper())} %": table.apply(_with_interval, axis=1, name=name)
        for name in names
        if name in table
    }
    return Table(cells).rename_axis(None)


def difference(value: float, low: float, high: float) -> str:
    """Such as "+2.60 (0.5 to 4.7)", in percentage points."""
    return f"{100 * value:+.2f} ({100 * low:.1f} to {100 * high:.1f})"
