"""How a text table is laid out: its separator, decimal mark, header and first row."""

import csv
import re
import unicodedata
from typing import Any, NamedTuple

from biochord.errors import ReadError
from biochord.io.limits import MAX_LABEL
from biochord.signals import MAX_CHANNELS

_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[]?([munµμ]?[vs]|sec(onds)?|g|m/s.{1,2}|rad/s|hh:mm.*|-|)[)\]]?", re.IGNORECASE
)
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"[^\t\n]*"(?![^\t\n])')
# Excel's errors, such as #N/A and #REF!, are no comments.
COMMENT = re.compile(r"\n(?:%|#(?!N/A|[A-Z/0]+[!?]|#+(?:[,;\t]|$))).*", re.MULTILINE)
SPACES = " "
_SEPARATORS = ("\t", ";", "|", SPACES, ",")


class Layout(NamedTuple):
    """`first` numbers the line of the first row; `above` holds the lines before the header."""

    separator: str
    decimal: str
    width: int
    first: int
    names: list[str]
    above: list[str]


def find_layout(lines: list[str], separator: str | None) -> Layout:
    """From a file's first lines. The separator is the one that yields the most numbers."""
    chosen = separator or max(_SEPARATORS, key=lambda s: _count_numbers(_last(lines), s))
    first = _first_row(lines, chosen)
    if not separator and chosen == "," and _is_one_column(lines, first):
        chosen = "\t"
    numbered = not first and len(lines) > 1 and _numbers_columns(lines, chosen)
    first += numbered
    rows = [split(line, chosen) for line in lines[first : first + 20]]
    width = max(map(len, rows))
    names, used = ([], 1) if numbered else _header(lines[:first], rows, chosen)
    if (width := max(width, len(names))) > MAX_CHANNELS:
        raise ReadError(
            f"it has {width:,} columns, and the limit is {MAX_CHANNELS:,}. "
            "Each row must be one sample."
        )
    comma = any("," in cell and is_number(cell) for row in rows for cell in row)
    decimal = "," if comma else "."
    return Layout(chosen, decimal, width, first, names, lines[: first - used])


def is_number(cell: str) -> bool:
    """Whether this is a number, with a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell.replace("−", "-")) is not None


def split(line: str, separator: str) -> list[str]:
    """One line's cells, trimmed and unquoted."""
    if separator == SPACES:
        cells = re.findall(r'"[^"]*"(?!\S)|\S+(?: [(\[][^)\]]{0,20}[)\]])?', line)
    else:
        options = quoting(line, separator)
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, **options))
    return [cell.strip().strip("\"'") for cell in cells]


def quoting(text: str, separator: str) -> dict[str, Any]:
    """The option that tells a CSV parser whether quotation marks in this text enclose cells."""
    # Loggers write tab-separated text unquoted, so a typed quotation mark stands alone there.
    lone = separator == "\t" and '"' in text and '"' in _QUOTED_CELL.sub("", text)
    return {"quoting": csv.QUOTE_NONE if lone else csv.QUOTE_MINIMAL}


def _last(lines: list[str]) -> list[str]:
    """Some lines that are far enough down to be rows."""
    return lines[max(len(lines) // 2, len(lines) - 5) :]


def _count_numbers(lines: list[str], separator: str) -> int:
    return sum(is_number(cell) for line in lines for cell in split(line, separator))


def _first_row(lines: list[str], separator: str) -> int:
    """Where the rows begin: below the last line of words that comes before a run of numbers."""
    model = max(_last(lines), key=lambda line: _count_numbers([line], separator), default="")
    numeric = [i for i, cell in enumerate(split(model, separator)) if is_number(cell)]
    first = 0
    for number, line in enumerate(lines):
        cells = split(line, separator)
        filled = [cells[i] for i in numeric if i < len(cells) and cells[i]]
        is_row = 2 * sum(map(is_number, filled)) >= len(filled) if filled else number > first
        # Within a single column, a word after a number is a faulty cell and no header.
        faulty = number > first and len(split(model, separator)) == len(cells) == 1
        if not (is_row or faulty) or COMMENT.match("\n" + line):
            first = number + 1
        elif number - first >= 4:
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


def _header(above: list[str], rows: list[list[str]], separator: str) -> tuple[list[str], int]:
    """The column names, and how many lines they take: a second line may hold the units."""
    width = min(max(i + 1 for i, cell in enumerate(row) if cell or not i) for row in rows)
    written = (unicodedata.normalize("NFKC", line).lstrip("#% ") for line in above[-2:])
    lines = [[cell[:MAX_LABEL] for cell in split(line, separator)] for line in written]
    if not lines or len(lines[-1]) < width or 2 * sum(map(bool, lines[-1][:width])) < width:
        return [], 0
    if len(lines[-1]) == 1 and re.search("[:=]", lines[-1][0]):
        return [], 0
    if len(lines) == 2 and len(lines[0]) == len(lines[1]) and all(map(_UNIT.fullmatch, lines[1])):
        pairs = zip(*lines, strict=True)
        return [
            f"{name} ({unit.strip('()[]')})"
            if unit.strip("-") and not name.endswith((")", "]"))
            else name
            for name, unit in pairs
        ], 2
    return lines[-1], 1
