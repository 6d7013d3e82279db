"""The one place where a text file becomes a string or a table."""

import codecs
import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io.layout import COMMENT, SPACES, Layout, find_layout, is_number, quoting, split
from biochord.io.limits import (
    MAX_KEY_CELLS,
    MAX_VALUES,
    MAX_WHOLE_BYTES,
    check_bytes,
)

__all__ = ["Table", "decode", "is_number", "parse_table", "read_text", "records"]

if TYPE_CHECKING:
    import pandas as pd

_EMPTY_ROWS = re.compile(r'\n[ ,;\t|"]++(?![^\n])(?:\n[ ,;\t|"]++(?![^\n]))*')
_LAYOUT_LINES = 120
_LONGEST_LINE = 100_000


def decode(raw: bytes) -> str:
    """Text as editors and spreadsheets save it: UTF-8, UTF-16 with its mark, or Windows-1252."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", errors="replace")
    try:
        return codecs.getincrementaldecoder("utf-8-sig")().decode(raw)
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def read_text(path: Path) -> str:
    """A file's text, with `\\n` ending each line."""
    check_bytes(path.stat().st_size, MAX_WHOLE_BYTES)
    text = decode(path.read_bytes())
    if "\0" in text:
        raise ReadError(f"{path} is not text. If it is a table, save it as CSV in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@dataclass(frozen=True)
class Table:
    """A text file's table.

    Attributes:
        above: The lines before the header: a title, or a device's settings.
        names: The header's cells; empty if there is no header.
        cells: The rows, with columns numbered from 0.
    """

    above: list[str]
    names: list[str]
    cells: "pd.DataFrame"

    def find(self, pattern: str) -> list[int]:
        """The columns whose whole name matches, in any letter case."""
        return [i for i, name in enumerate(self.names) if re.fullmatch(pattern, name, re.I)]

    def is_numeric(self, column: int) -> bool:
        """Whether most of a column's first cells are numbers."""
        cells = self.cells[column]
        if cells.dtype.kind in "iuf":
            return bool(cells.notna().any())
        first = cells.dropna().iloc[:20]
        return 2 * sum(is_number(str(cell).strip("' ")) for cell in first) > len(first)

    def numbers(self, column: int) -> Array:
        """A column as floats, with NaN for empty cells. Any other text is an error."""
        import pandas as pd

        cells = self.cells[column]
        if cells.dtype.kind not in "iuf":
            written = cells.astype("string").str.strip().str.strip("'").replace("", None)
            cells = pd.to_numeric(
                written.str.replace(",", ".").str.replace("−", "-"), errors="coerce"
            )
            if len(wrong := written.index[cells.isna() & written.notna()]):
                name = self.names[column] if self.names else column + 1
                raise ReadError(
                    f"row {wrong[0] + 1} of the data has no number in column {name!r}. "
                    "Correct that cell, or leave it empty."
                )
        values: Array = cells.to_numpy(dtype=float, na_value=float("nan"))
        return values


def parse_table(text: str, separator: str | None = None) -> Table:
    """Find the separator, the decimal mark and the header, and parse the rows below it."""
    found = list(islice(re.finditer(r"(?m)^[ \t,;\"']*+[^\s,;\"'].*", text), _LAYOUT_LINES))
    lines = [match.group() for match in found]
    if any(len(line) > _LONGEST_LINE for line in lines):
        raise ReadError("its lines are too long for a table with one sample in each row.")
    layout = find_layout(lines, separator)
    body = _without_filler(text[found[layout.first].start() :], layout.separator)
    cells = _parse_rows(body, layout)
    names = layout.names and layout.names + [""] * (cells.shape[1] - len(layout.names))
    return Table(layout.above, names, cells)


def records(text: str, is_header: Callable[[list[str]], bool]) -> list[dict[str, str]]:
    """The rows below a known header, by column name and as written, for cells that are any text."""
    for line in islice(re.finditer(r".+", text), _LAYOUT_LINES):
        separator = max("\t;|,", key=line[0].count)
        if is_header(names := split(line[0], separator)):
            body = text[line.end() :]
            if len(names) * body.count("\n") > MAX_KEY_CELLS:
                raise ReadError(f"it has more than {MAX_KEY_CELLS:,} cells, which is the limit.")
            rows = csv.reader(StringIO(body), delimiter=separator, **quoting(body, separator))
            filled = [row for row in rows if "".join(row).strip()]
            if long := [n for n, row in enumerate(filled, 1) if "".join(row[len(names) :]).strip()]:
                raise ReadError(f"row {long[0]} of the data has more cells than the header.")
            return [dict(zip(names, row + [""] * len(names), strict=False)) for row in filled]
    raise ReadError("its header was not found.")


def _without_filler(body: str, separator: str) -> str:
    """Without comments and stray empty rows. Four or more rows of empty cells are a gap."""
    if not body.endswith("\n") and separator != SPACES:
        ending = [len(split(line, separator)) for line in body[-_LONGEST_LINE:].split("\n")[-4:]]
        if len(ending) == 4 and 0 < ending[-1] < min(ending[:-1]) and is_number(body[-1]):
            raise ReadError("it is truncated in the middle of its last row. Remove that row.")
    body = COMMENT.sub("", body) if "#" in body or "%" in body else body
    return _EMPTY_ROWS.sub(
        lambda run: run[0] if run[0].count("\n") > 3 and run.end() < len(body) - 1 else "", body
    )


def _parse_rows(body: str, layout: Layout) -> "pd.DataFrame":
    import pandas as pd

    separator, width = layout.separator, layout.width
    if (width + 1) * body.count("\n") > MAX_VALUES:
        raise ReadError(f"it has more than {MAX_VALUES:,} cells, which is the limit.")
    try:
        cells = pd.read_csv(
            BytesIO(body.encode()),
            sep=r"\s+" if separator == SPACES else separator,
            decimal=layout.decimal,
            names=range(width + 1),
            skipinitialspace=True,
            low_memory=False,
            **quoting(body, separator),
        )
    except pd.errors.ParserError as error:
        raise ReadError(
            f"its rows differ in shape ({str(error).split(': ')[-1].strip()})."
        ) from error
    # Some loggers add a cell only to the rows that carry a marker.
    extra = cells[width].dropna()
    if any(is_number(str(cell)) for cell in extra):
        raise ReadError(f"row {extra.index[0] + 1} of the data has more cells than the others.")
    return cells if len(extra) else cells.drop(columns=width)
