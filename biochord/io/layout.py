"""How a text table is laid out: its separator, its header, its first row and its decimal mark."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.labels import AUXILIARY, TIME_NAME, Channel, classify, split_unit
from biochord.signals import MAX_CHANNELS

SPACES = " "
# What the usual Arduino sketch for the AD8232 prints in place of a value while a lead is off.
LEAD_OFF = "!"
NO_VALUE = ("", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "-")

# Commas come last, since they may be decimal commas between other separators.
_SEPARATORS = ("\t", ";", "|", SPACES, ",")
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"[^\t\n]*"(?![^\t\n])')
_UNIT = re.compile(
    r"[(\[].*[)\]]|[munµμ]?[vs]|(milli|micro)?(volts?|sec(onds?)?)|m?g|m/\(?s.*|(rad|deg)/s|h+:mm.*"
    r"|no[ _]?units?|a\.?u\.?|counts|adc|adu|k?ohms?|hz|bpm|-",
    re.IGNORECASE,
)
_LISTED = r"[#% ]*(?:{}) ?(?::=|[:=])[ ,;\t|]*(.+)"
# Excel's errors, such as #N/A and #REF!, are no comments.
COMMENT = re.compile(r"\n(?:%|#(?![Nn]/[Aa]|[A-Z/0]+[!?]|#+(?:[,;\t]|$))).*", re.MULTILINE)


def find_header(
    lines: Sequence[str],
    is_header: Callable[[list[str]], object],
    separator: str | None = None,
    *,
    above: int | None = None,
) -> tuple[str, int] | None:
    """The separator and the number of the first line whose cells `is_header` accepts.

    Args:
        lines: A file's first lines.
        is_header: Says whether these cells could be the header of the table that is wanted.
        separator: If it is known already.
        above: Search upwards from this line, for a header that is known only by its place.
    """
    rows, loose = last_lines(lines), None
    for number in range(len(lines)) if above is None else reversed(range(above)):
        # The space after a comma separates nothing.
        bare = re.sub(r"(?<=[,;|]) +", "", lines[number].strip(" "))
        for mark in [separator] if separator else [s for s in _SEPARATORS if s in bare]:
            if is_header(cells := split(lines[number], mark)):
                # A title may happen to hold a header's words, but is not as wide as the rows.
                if above or any(len(split(row, mark)) == len(cells) for row in rows):
                    return mark, number
                if mark != SPACES:
                    loose = loose or (mark, number)
    return loose


def find_separator(lines: Sequence[str]) -> str:
    """The one that yields the most numbers in a file's first lines, or else the most cells."""
    rows = last_lines(lines)
    best = max(_SEPARATORS, key=lambda separator: _count_values(rows, separator))
    if _count_values(rows, best):
        return best
    present = [s for s in ("\t", ";", "|", ",", SPACES) if all(s in row for row in rows)]
    return present[0] if present else best


def last_lines(lines: Sequence[str]) -> list[str]:
    """Some lines that are far enough down to be rows."""
    filled = [line for line in lines if line.strip(" ,;\t|")]
    return filled[max(len(filled) // 2, len(filled) - 5) :]


def _count_values(lines: Sequence[str], separator: str) -> int:
    return sum(is_value(cell) for line in lines for cell in split(line, separator))


def is_number(cell: str) -> bool:
    """Whether this is a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell.replace("−", "-")) is not None and not cell.endswith(",")


def as_number(cell: str) -> float:
    """The cell's number, or NaN if it holds anything else."""
    return float(cell.replace(",", ".").replace("−", "-")) if is_number(cell) else math.nan


def is_value(cell: str) -> bool:
    """Whether this is a number, or a device's sign for a missing one."""
    return cell == LEAD_OFF or is_number(cell)


def split(line: str, separator: str) -> list[str]:
    """One line's cells, trimmed and unquoted."""
    return [cell.strip().strip("\"'") for cell in written_cells(line, separator)]


def written_cells(line: str, separator: str) -> list[str]:
    """One line's cells, as they stand."""
    if separator == SPACES:
        cells = re.findall(r'"[^"]*"(?!\S)|\S+(?: [(\[][^)\]]{0,20}[)\]])?', line)
        return [re.sub(r'^"(.*)"$', r"\1", cell) for cell in cells]
    options = quoting(line, separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True, **options))


def quoting(text: str, separator: str) -> dict[str, Any]:
    """The option that tells a CSV parser whether quotation marks in this text enclose cells."""
    # Loggers write tab-separated text unquoted, so a typed quotation mark stands alone there.
    lone = separator == "\t" and '"' in text and '"' in _QUOTED_CELL.sub("", text)
    return {"quoting": csv.QUOTE_NONE if lone else csv.QUOTE_MINIMAL}


class TableShape(NamedTuple):
    """`first` numbers the line of the first row; `above` holds the lines before the header."""

    separator: str
    decimal: str
    width: int
    first: int
    names: list[str]
    above: list[str]


def find_shape(lines: list[str], separator: str | None) -> TableShape:
    """The shape of a table of numbers, from its file's first lines."""
    chosen = separator or find_separator(lines)
    first = _first_row(lines, chosen)
    if not separator and chosen == "," and _is_one_column(lines, first):
        chosen = "\t"
    numbered = not first and len(lines) > 1 and _numbers_columns(lines, chosen)
    first += numbered
    rows = [split(line, chosen) for line in lines[first : first + 20]]
    width = max(map(len, rows))
    names, above = ([], []) if numbered else _names(lines[:first], rows, chosen)
    if (width := max(width, len(names))) > MAX_CHANNELS:
        raise ReadError(
            f"it has {width:,} columns, and the limit is {MAX_CHANNELS:,}. "
            "Each row must be one sample."
        )
    comma = any("," in cell and is_number(cell) for row in rows for cell in row)
    return TableShape(chosen, "," if comma else ".", width, first, names, above)


def _first_row(lines: list[str], separator: str) -> int:
    """Where the rows begin: below the last line of words that comes before a run of numbers."""
    model = max(last_lines(lines), key=lambda line: _count_values([line], separator), default="")
    numeric = [i for i, cell in enumerate(split(model, separator)) if is_value(cell)]
    first = run = 0
    for number, line in enumerate(lines):
        cells = split(line, separator)
        filled = [cells[i] for i in numeric if i < len(cells) and cells[i]]
        is_row = 2 * sum(map(is_value, filled)) >= len(filled) if filled else number > first
        # Within a single column, a word after a number is a faulty cell and no header.
        faulty = number > first and len(split(model, separator)) == len(cells) == 1
        if not (is_row or faulty) or COMMENT.match("\n" + line):
            first, run = number + 1, 0
        elif (run := run + bool(filled)) > 4:
            break
    if first == len(lines):
        raise ReadError("it holds no rows of numbers, and is in no other format that is known.")
    return first


def _numbers_columns(lines: list[str], separator: str) -> bool:
    """Whether the first line is the header that pandas gives unnamed columns: `0,1,2` or `,0,1`."""
    cells = split(lines[0], separator)
    if cells == ["0"]:
        # Where every value has a decimal mark, a sample of zero would be written as 0.0.
        return len(lines) > 10 and all(re.search("[.,e]", line) for line in lines[1:])
    counted = cells[not cells[0] :]
    return len(cells) > 1 and counted == [str(number) for number in range(len(counted))]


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


def _names(lines: list[str], rows: list[list[str]], separator: str) -> tuple[list[str], list[str]]:
    """The column names in the lines above the rows, with their units; and the lines above them."""
    ends = sorted(max(i + 1 for i, cell in enumerate(row) if cell or not i) for row in rows)
    width = ends[len(ends) // 4]
    written = [unicodedata.normalize("NFKC", line) for line in lines]
    units = _listed("units?", written, separator)
    units *= width if len(units) == 1 else len(units) == width
    if len(names := _listed("labels?|columns|channels|fields", written, separator)) == width:
        return _with_units(names, units), lines
    if names := _one_name_short(written, rows, separator, width):
        return names, lines[:-1]
    bare, at, wide = [line.lstrip("#% ") for line in written], len(lines), []
    # Names and units may take three lines, with one such as "CAL, CAL" between them.
    for _ in range(3):
        if found := find_header(bare, partial(_spans, width), separator, above=at):
            at = found[1]
            wide.append((at, _labels(bare[at], separator)))
    at, cells = wide[0] if wide else (0, [])
    fits = 1 < sum(map(bool, cells)) <= max(map(len, rows)) + 1 and not any(map(is_number, cells))
    # With notes between it and the rows, a line must look more like a header to be taken for one.
    if not wide or (at < len(lines) - 1 and (not fits or written[at].startswith(("#", "%")))):
        return _with_units([f"ch{n + 1}" for n in range(len(units))], units), lines
    for number, names in wide[1:] if _are_units(cells) else []:
        if _are_names(names, cells):
            return _with_units(names, cells), lines[:number]
    return _with_units(cells, units), lines[:at]


def _labels(line: str, separator: str) -> list[str]:
    return [cell[: limits.MAX_LABEL] for cell in split(line, separator)[: MAX_CHANNELS + 1]]


def _one_name_short(lines: list[str], rows: list[list[str]], mark: str, width: int) -> list[str]:
    """A header that lacks its last name; or its first, as R writes it above the rows' numbers."""
    names = _labels(lines[-1], mark) if lines else []
    if mark == SPACES or len(names) != width - 1 or len(names) < 2 or not all(names):
        return []
    kinds = [channel.modality for channel in classify([Channel(split_unit(n)[0]) for n in names])]
    if 2 * kinds.count(None) > len(kinds) or re.match("[#%]", names[0]):
        return []
    numbered = [row[0] for row in rows] == [str(n) for n in range(1, len(rows) + 1)]
    counts = kinds[0] == AUXILIARY and not re.fullmatch(TIME_NAME, names[0], re.IGNORECASE)
    return ["index", *names] if numbered and not counts else [*names, ""]


def _listed(key: str, lines: list[str], separator: str) -> list[str]:
    """The values of a setting such as `# Labels:= Fz Cz Pz`."""
    matches = (re.fullmatch(_LISTED.format(key), line.strip('"'), re.I) for line in reversed(lines))
    text = next((match[1] for match in matches if match), "")
    marks = [mark for mark in ("\t", separator, ",", SPACES) if mark in text.strip()]
    cells = [cell for cell in _labels(text, marks[0] if marks else "\t") if cell]
    return [] if any(map(is_number, cells)) else cells


def _spans(width: int, cells: list[str]) -> bool:
    """Whether these cells are as wide as the rows, as titles, settings and notes are not."""
    filled = [cell for cell in cells if cell]
    setting = len(filled) == 1 and re.search("[:=]", filled[0])
    return len(cells) >= width and 2 * sum(map(bool, cells[:width])) >= width and not setting


def _are_units(cells: list[str]) -> bool:
    """Some are units that we know, and none of the others names a time or a signal."""
    unknown = [cell for cell in cells if not _UNIT.fullmatch(cell)]
    kinds = {channel.modality for channel in classify([Channel(cell) for cell in unknown])}
    timed = any(re.fullmatch(TIME_NAME, cell, re.IGNORECASE) for cell in unknown)
    return len(unknown) < len(cells) and not timed and kinds <= {None, AUXILIARY}


def _are_names(names: list[str], units: list[str]) -> bool:
    filled = [name for name in names if name]
    described = all(name or not unit for name, unit in zip_longest(names, units) if unit != "-")
    return described and 2 * len(set(filled)) > len(filled) and not any(map(is_number, filled))


def _with_units(names: list[str], units: list[str]) -> list[str]:
    bare = [re.sub(r"[()\[\]]|^-$", "", unit) for unit in units[: len(names)]]
    return [
        f"{name} ({unit})" if unit and not name.endswith((")", "]")) else name
        for name, unit in zip_longest(names, bare)
    ]
