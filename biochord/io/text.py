"""The one place where a text file becomes a string or a table."""

import codecs
import csv
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io import layout, limits
from biochord.io.layout import LEAD_OFF, SPACES, is_number, split

if TYPE_CHECKING:
    import pandas as pd

_EMPTY_ROWS = re.compile(r'\n[ ,;\t|"]++(?![^\n])(?:\n[ ,;\t|"]++(?![^\n]))*+')
_HEAD_LINES = 120
_LONGEST_LINE = 100_000
# Jumps to the last line end within reach, again and again, which is far quicker than line by line.
_TOO_LONG = re.compile(rf"(?s)(?:.{{,{_LONGEST_LINE - 1}}}\n)*+.{{{_LONGEST_LINE}}}")
# Cells that are parsed at a time, since the parser needs ten times their final size.
_BLOCK = 100_000
# Peak memory in reading: copies of the text, and bytes for each cell and for each row's time.
_TEXT_COPIES, _CELL_BYTES, _ROW_BYTES = 4, 48, 120


def decode(raw: bytes) -> str:
    """Text as editors and spreadsheets save it: UTF-8, UTF-16 with its mark, or Windows-1252."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", errors="replace")
    try:
        return codecs.getincrementaldecoder("utf-8-sig")().decode(raw)
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def read_text(path: Path, limit: int = limits.MAX_WHOLE_BYTES) -> str:
    """A file's text, with `\\n` ending each line."""
    limits.check_bytes(size := path.stat().st_size, limit)
    # One character beyond Latin-1 makes Python store all of them in up to 4 bytes.
    limits.check_memory(6 * size)
    text = decode(path.read_bytes())
    limits.spend_memory(_TEXT_COPIES * sys.getsizeof(text))
    if "\0" in text:
        raise ReadError(f"{path} is not text. If it is a table, save it as CSV in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def first_lines(text: str) -> list[str]:
    """Enough lines, empty ones included, to find a table's separator and header by."""
    return [line[0][:_LONGEST_LINE] for line in islice(re.finditer("(?m)^.*", text), _HEAD_LINES)]


def text_rows(text: str, separator: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty from line `first` on, as written, for cells that are any text.

    Each comes with the number that a spreadsheet shows for it.
    """
    body = text.split("\n", first)[-1]
    if separator == SPACES:
        rows: Iterator[list[str]] = (layout.written_cells(line, SPACES) for line in StringIO(body))
    else:
        # A space may be a typed key, unless the header shows that one follows each separator.
        padded = re.match(rf'.*[{separator}] |(?s:.*?)[{separator}] "\w', body) is not None
        options = layout.quoting(body, separator)
        rows = csv.reader(StringIO(body), delimiter=separator, skipinitialspace=padded, **options)
    number = first
    try:
        for number, row in enumerate(rows, first + 1):
            if "".join(row).strip():
                yield number, row
    except csv.Error as error:
        raise ReadError(f"row {number + 1} cannot be split into cells: {error}.") from error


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
        return 2 * sum(layout.is_value(str(cell).strip("' ")) for cell in first) > len(first)

    def numbers(self, column: int) -> Array:
        """A column as floats, with NaN for empty cells. Any other text is an error."""
        name = self.names[column] if self.names else column + 1
        if self.cells[column].dtype.kind in "iuf":
            return ungrouped(np.asarray(self.cells[column], dtype=float), name)
        return ungrouped(np.concatenate([_numbers(b, name) for b in self.written(column)]), name)

    def written(self, column: int) -> Iterator["pd.Series"]:
        """A column as text, some rows at a time."""
        for at in range(0, len(self.cells), _BLOCK):
            yield self.cells[column].iloc[at : at + _BLOCK].astype("string")


def _numbers(cells: "pd.Series", column: object) -> Array:
    import pandas as pd

    written = cells.str.strip().str.strip("'").str.lower().dropna()
    written = written[~written.isin([*layout.NO_VALUE, LEAD_OFF])]
    found = pd.to_numeric(written.str.replace(",", ".").str.replace("−", "-"), errors="coerce")
    if len(wrong := written.index[found.isna()]):
        raise ReadError(
            f"row {wrong[0] + 1} of the data has no number in column {column!r}. "
            "Correct that cell, or leave it empty."
        )
    return np.asarray(found.reindex(cells.index).to_numpy(dtype=float, na_value=np.nan))


def ungrouped(values: Array, column: object) -> Array:
    """The values, unless 990 beside 1.012 shows that thousands were taken for decimals."""
    size = np.abs(values)
    hundreds = size[(size >= 100) & (size < np.inf)]
    if len(hundreds) and hundreds.max() < 1000 and (hundreds == hundreds.round()).all():
        low, high = np.sort([size[:-1], size[1:]], axis=0)
        # A lone 999 or 512 among small values is a device's code, or an artefact.
        jumps = (high > 500) & (low < 100) & (low >= 1) & (len(set(hundreds)) > 1)
        if jumps.any() and (size[size < 100] % 1).any() and not ((size > 0) & (size < 1)).any():
            raise ReadError(
                f"its column {column!r} seems to have thousands separators, near row "
                f"{jumps.argmax() + 2} of the data. Save it without them."
            )
    return values


def parse_table(text: str, separator: str | None = None) -> Table:
    """Find the separator, the decimal mark and the header, and parse the rows below it."""
    found = list(islice(re.finditer(r"(?m)^[ \t,;|\"']*+[^\s,;|\"'].*", text), _HEAD_LINES))
    lines = [match.group() for match in found]
    if _TOO_LONG.match(text):
        raise ReadError("its lines are too long for a table with one sample in each row.")
    shape = layout.find_shape(lines, separator)
    # Short rows are filled up to the widest, so cells may far outnumber the characters.
    rows = text.count("\n") + 1
    count = max(rows * shape.width, text.count(shape.separator) * (shape.separator != SPACES))
    limits.check_count(count, limits.MAX_VALUES, "cells")
    limits.check_padding(count, len(text))
    limits.check_memory(_CELL_BYTES * count + _ROW_BYTES * rows * (shape.width > 1))
    limits.spend_memory(8 * count)
    body = _without_filler(text[found[shape.first].start() :], shape.separator)
    cells = _parse_rows(body, shape)
    names = shape.names and shape.names + [""] * (cells.shape[1] - len(shape.names))
    return Table(shape.above, names, cells)


def _without_filler(body: str, separator: str) -> str:
    """Without comments and stray empty rows. Four or more rows of empty cells are a gap."""
    if not body.endswith("\n") and separator != SPACES:
        ending = [len(split(line, separator)) for line in body[-_LONGEST_LINE:].split("\n")[-4:]]
        if len(ending) == 4 and 0 < ending[-1] < min(ending[:-1]) and is_number(body[-1]):
            raise ReadError("it is truncated in the middle of its last row. Remove that row.")
    body = layout.COMMENT.sub("", body) if "#" in body or "%" in body else body
    return _EMPTY_ROWS.sub(
        lambda run: run[0] if run[0].count("\n") > 3 and run.end() < len(body) - 1 else "", body
    )


def _parse_rows(body: str, shape: layout.TableShape) -> "pd.DataFrame":
    import pandas as pd

    separator, width = shape.separator, shape.width
    blocks = []
    try:
        with pd.read_csv(
            BytesIO(body.encode()),
            sep=r"\s+" if separator == SPACES else separator,
            decimal=shape.decimal,
            names=range(width + 1),
            na_values=[LEAD_OFF],
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(_BLOCK // width, 1000),
            **layout.quoting(body, separator),
        ) as reader:
            for block in reader:
                # Some loggers add a cell only to the rows that carry a marker.
                extra = block[width].dropna()
                if wrong := [row + 1 for row, cell in extra.items() if is_number(str(cell))]:
                    raise ReadError(f"row {wrong[0]} of the data has more cells than the others.")
                blocks.append(block if len(extra) else block.drop(columns=width))
    except pd.errors.ParserError as error:
        cause = str(error).split(": ")[-1].strip()
        raise ReadError(f"its rows differ in shape ({cause}).") from error
    return pd.concat(blocks)
