"""The one place where a text file becomes a string or a table."""

import codecs
import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biochord.arrays import Array
from biochord.errors import ReadError
from biochord.io.limits import MAX_WHOLE_BYTES, check_bytes, check_channels

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[]?([munµμ]?[vs]|sec(onds)?|g|m/s.{1,2}|rad/s|hh:mm.*|)[)\]]?", re.IGNORECASE
)
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"[^\t\n]*"(?![^\t\n])')
_COMMENT = re.compile(r"\n[#%].*")
_EMPTY_ROWS = re.compile(r'\n[ ,;\t|"]++(?![^\n])(?:\n[ ,;\t|"]++(?![^\n]))*')
_SPACES = " "
_SEPARATORS = ("\t", ";", "|", _SPACES, ",")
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


def is_number(cell: str) -> bool:
    """Whether this is a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell.replace("−", "-")) is not None


def split(line: str, separator: str) -> list[str]:
    """One line's cells, trimmed and unquoted."""
    if separator == _SPACES:
        cells = re.findall(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?', line)
    else:
        quoting = _quoting(line, separator)
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, **quoting))
    return [cell.strip().strip("\"'") for cell in cells]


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
    chosen = separator or max(_SEPARATORS, key=lambda s: _count_numbers(lines[-5:], s))
    first = _first_row(lines, chosen)
    if not separator and chosen == "," and _is_one_column(lines, first):
        chosen = "\t"
    rows = [split(line, chosen) for line in lines[first : first + 20]]
    width = max(map(len, rows))
    names, used = _header(lines[:first], rows, chosen)
    check_channels(max(width, len(names)))
    comma = any("," in cell and is_number(cell) for row in rows for cell in row)
    body = _without_filler(text[found[first].start() :], chosen)
    cells = _parse_rows(body, chosen, "," if comma else ".", max(width, len(names)))
    if names:
        names += [""] * (cells.shape[1] - len(names))
    return Table(lines[: first - used], names, cells)


def records(text: str, is_header: Callable[[list[str]], bool]) -> list[dict[str, str]]:
    """The rows below a known header, by column name and as written, for cells that are any text."""
    for line in islice(re.finditer(r".+", text), _LAYOUT_LINES):
        separator = max("\t;|,", key=line[0].count)
        if is_header(names := split(line[0], separator)):
            body = text[line.end() :]
            rows = csv.reader(StringIO(body), delimiter=separator, **_quoting(body, separator))
            return [
                dict(zip(names, row + [""] * len(names), strict=False))
                for row in rows
                if "".join(row).strip()
            ]
    raise ReadError("its header was not found.")


def _quoting(text: str, separator: str) -> dict[str, Any]:
    # Loggers write tab-separated text unquoted, so a typed quotation mark stands alone there.
    lone = separator == "\t" and '"' in text and '"' in _QUOTED_CELL.sub("", text)
    return {"quoting": csv.QUOTE_NONE if lone else csv.QUOTE_MINIMAL}


def _count_numbers(lines: list[str], separator: str) -> int:
    return sum(is_number(cell) for line in lines for cell in split(line, separator))


def _first_row(lines: list[str], separator: str) -> int:
    """Where the rows begin: below the last line of words that comes before a run of numbers."""
    numeric = (
        [i for i, c in enumerate(split(lines[-1], separator)) if is_number(c)] if lines else []
    )
    first = 0
    for number, line in enumerate(lines):
        cells = split(line, separator)
        filled = [cells[i] for i in numeric if i < len(cells) and cells[i]]
        is_row = 2 * sum(map(is_number, filled)) > len(filled) if filled else number > first
        if not is_row or line.startswith(("#", "%")):
            first = number + 1
        elif number - first >= 4:
            break
    if first == len(lines):
        raise ReadError("it holds no rows of numbers, and is in no other format that is known.")
    return first


def _is_one_column(lines: list[str], first: int) -> bool:
    """Whether rows such as `57,992` are one number each, rather than two."""
    rows = [line.strip() for line in lines[first:]]
    if not all(map(is_number, rows)) or (first and len(split(lines[first - 1], ",")) == 2):
        return False
    if first or any(re.search(r",0\d|^-0,|^[^,]*$", row) for row in rows):
        return True
    raise ReadError(
        f"{rows[0]!r} may be two columns, or one number with a decimal comma. "
        "Add a header line that names each column."
    )


def _header(above: list[str], rows: list[list[str]], separator: str) -> tuple[list[str], int]:
    """The column names, and how many lines they take: a second line may hold the units."""
    width = min(max(i + 1 for i, cell in enumerate(row) if cell or not i) for row in rows)
    lines = [split(line.lstrip("#% "), separator) for line in above[-2:]]
    if not lines or len(lines[-1]) < width or 2 * sum(map(bool, lines[-1][:width])) < width:
        return [], 0
    if len(lines) == 2 and len(lines[0]) == len(lines[1]) and all(map(_UNIT.fullmatch, lines[1])):
        pairs = zip(*lines, strict=True)
        return [f"{name} ({unit.strip('()[]')})" if unit else name for name, unit in pairs], 2
    return lines[-1], 1


def _without_filler(body: str, separator: str) -> str:
    """Without comments and stray empty rows. Four or more rows of empty cells are a gap."""
    if not body.endswith("\n") and separator != _SPACES:
        ending = [len(split(line, separator)) for line in body[-_LONGEST_LINE:].split("\n")[-4:]]
        if len(ending) == 4 and 0 < ending[-1] < min(ending[:-1]) and is_number(body[-1]):
            raise ReadError("it is truncated in the middle of its last row. Remove that row.")
    body = _COMMENT.sub("", body) if "#" in body or "%" in body else body
    return _EMPTY_ROWS.sub(
        lambda run: run[0] if run[0].count("\n") > 3 and run.end() < len(body) - 1 else "", body
    )


def _parse_rows(body: str, separator: str, decimal: str, width: int) -> "pd.DataFrame":
    import pandas as pd

    try:
        cells = pd.read_csv(
            BytesIO(body.encode()),
            sep=r"\s+" if separator == _SPACES else separator,
            decimal=decimal,
            names=range(width + 1),
            skipinitialspace=True,
            low_memory=False,
            **_quoting(body, separator),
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
