"""Text files of scores: finds the separator and the layout from the first lines."""

import csv
import re
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from biochord.arrays import Array
from biochord.datasets.score_tables import (
    Trials,
    find_roles,
    from_matrix,
    from_table,
    is_score,
    numbers,
)
from biochord.datasets.sheets import read_limited
from biochord.errors import ReadError

MAX_BYTES = 250_000_000
_HEAD_LINES = 50
_BLANKS = r"\s+"
# Files without a header, by their number of columns. The last two are Bob's.
_LAYOUTS = {
    2: ["label", "score"],
    3: ["claimed", "actual", "score"],
    4: ["claimed", "actual", "probe", "score"],
    5: ["claimed", "template", "actual", "probe", "score"],
}


def read_score_text(path: Path) -> Trials:
    """The trials of a file in any of the text layouts."""
    cells, origin = _cells(path), str(path)
    top, body = list(cells.iloc[0]), cells.iloc[1:]
    if _is_header(top):
        named = body.set_axis(top, axis=1)
        return from_table(named.loc[:, named.columns != ""], origin)
    if len(top) == 1:
        raise ReadError(
            f"{path} is a single list of scores. Give genuine and impostor lists together, "
            "named like face_genuine.txt and face_impostor.txt."
        )
    numeric = cells.iloc[1:_HEAD_LINES, 1:].map(is_score).to_numpy()
    has_corner = not top[0] or not is_score(top[0])
    if has_corner and len(top) > 2 and numeric.size and (not top[0] or numeric.mean() > 0.9):
        matrix = body.set_index(body.columns[0]).set_axis(top[1:], axis=1)
        if not top[0] or matrix.index.isin(top[1:]).any():
            return from_matrix(matrix, origin, list(body.index))
    ids_first = cells.iloc[:_HEAD_LINES, 0].str.fullmatch(r"[+-]?\d+|.*[^\d.,eE+-].*").all()
    if (
        len(top) == len(cells)
        and all(map(is_score, top))
        and not (len(top) in _LAYOUTS and ids_first)
    ):
        return square_matrix(cells.to_numpy(), origin)
    if len(top) in _LAYOUTS and is_score(top[-1]):
        return from_table(cells.set_axis(_LAYOUTS[len(top)], axis=1), origin)
    raise ReadError(
        f"Cannot tell the layout of {path}, which starts with {' '.join(top)[:80]!r}. Use a "
        "header with claimed, actual and a column per system, or with label and score; Bob's "
        "4 or 5 columns; or a matrix with the same ids on its rows and columns."
    )


def read_score_list(path: Path) -> Array:
    """The scores of a file with one on each line, perhaps under a header or after ids."""
    cells = _cells(path, is_list=True).iloc[:, -1]
    listed = cells if is_score(cells.iloc[0]) else cells.iloc[1:]
    return np.asarray(numbers(listed, str(path)))


def square_matrix(matrix: Array, origin: str) -> Trials:
    """The trials of a matrix without ids, whose diagonal is genuine."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ReadError(
            f"{origin} has the shape {matrix.shape}, but a matrix without ids must be square."
        )
    people = list(range(1, len(matrix) + 1))
    return from_matrix(pd.DataFrame(matrix, index=people, columns=people), origin, people)


def _cells(path: Path, *, is_list: bool = False) -> pd.DataFrame:
    """The table as text from its first row on, indexed by line number."""
    text = re.sub(r"(?m)^(#(?![\dN]).*|sep=.)$", "", read_limited(path, MAX_BYTES))
    head = list(islice(re.finditer(r".*\n?", text), _HEAD_LINES))
    lines = [match[0].strip(" \n") for match in head]
    if not any(lines):
        raise ReadError(f"{path} holds no scores.")
    decimal_commas = is_list and all(is_score(line) for line in [*lines[1:], _last(lines)])
    separator, first = (";", _first_row(lines, ";")) if decimal_commas else _layout(lines)
    try:
        cells = pd.read_csv(
            BytesIO(("\n" * first + text[head[first].start() :]).encode()),
            sep=separator,
            header=None,
            skiprows=first,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise ReadError(
            f"Cannot read {path}: {str(error).split('error: ')[-1].strip()}."
        ) from error
    cells.index += first + 1
    filled = cells.to_numpy() != ""
    if separator == _BLANKS and (short := filled.any(axis=1) & ~filled[:, -1]).any():
        raise ReadError(f"{path}, row {cells.index[short][0]}: a column is missing.")
    if not filled.any():
        raise ReadError(f"{path} holds no scores.")
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    cells.iloc[0] = [cell.strip() for cell in cells.iloc[0]]
    return cells


def _layout(lines: list[str]) -> tuple[str, int]:
    """The separator, and the line on which the table starts."""
    for separator in (",", ";", "\t", "|", _BLANKS):
        for number, line in enumerate(lines):
            cells = _split(line, separator)
            # A title may happen to hold a header's words, but not as many cells as the last line.
            if _is_header(cells) and len(cells) >= len(_split(_last(lines), separator)) > 1:
                return separator, number
    last = _last(lines)
    # Commas come last, since they may be decimal commas between other separators.
    blanks = len(re.split(r"(?<!,)\s+", last.strip())) > 1 and last.count(",") < 2
    separator = next((mark for mark in ";\t|" if mark in last), _BLANKS if blanks else ",")
    return separator, _first_row(lines, separator)


def _first_row(lines: list[str], separator: str) -> int:
    """The first line that is as wide as the last, and so is neither blank nor a title."""
    rows = [_split(line, separator) for line in lines]
    width = min(2, sum(map(bool, _split(_last(lines), separator))))
    return next((n for n, row in enumerate(rows) if sum(map(bool, row)) >= max(width, 1)), 0)


def _last(lines: list[str]) -> str:
    return next((line for line in reversed(lines) if line.strip(",;\t|")), "")


def _split(line: str, separator: str) -> list[str]:
    if separator == _BLANKS:
        return line.split()
    try:
        return [cell.strip() for cell in next(csv.reader(StringIO(line), delimiter=separator), [])]
    except csv.Error:
        return []


def _is_header(cells: list[str]) -> bool:
    # "genuine 0.9" is a trial, although "genuine" may also head a column.
    return bool(find_roles(cells)) and not (cells[-1] and is_score(cells[-1]))
