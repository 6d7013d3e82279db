"""Text files of scores: which column holds the ids, the label and the score."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from biochord.arrays import Array
from biochord.datasets import score_tables
from biochord.datasets.entries import ATTACK
from biochord.datasets.score_tables import LABELS, ScoreTable, from_table, is_label, is_score
from biochord.datasets.tables import column_key
from biochord.errors import ReadError
from biochord.io import limits
from biochord.io.layout import SPACES, find_header, find_separator, is_number, last_lines, split
from biochord.io.reading import naming
from biochord.io.text import first_lines
from biochord.io.workbooks import sheet_texts

MAX_BYTES = 250_000_000
# Files without a header or labels, by their number of columns. The last two are Bob's.
_LAYOUTS = {
    2: ["label", "score"],
    3: ["claimed", "actual", "score"],
    4: ["claimed", "actual", "probe", "score"],
    5: ["claimed", "template", "actual", "probe", "score"],
}
# Rows by which the content of a column is judged.
_HEAD_LINES = 50
# What ASVspoof has in the column that says how an utterance was made.
_ORIGIN = r"(?i)bonafide|spoof|-|a\d\d|[a-c]{2}"


def read_score_text(path: Path, cells: pd.DataFrame, trial_lists: list[pd.DataFrame]) -> ScoreTable:
    """The trials of a file in any of the text layouts. Trial lists label scores that need it."""
    origin, top, body = str(path), list(cells.iloc[0]), cells.iloc[1:]
    if _is_header(top, list(cells.iloc[-1])):
        named = body.set_axis(top, axis=1)
        return from_table(named.loc[:, named.columns != ""], origin)
    if len(top) == 1 and len(cells) != sum(map(len, trial_lists)):
        raise ReadError(
            f"{path} is a single list of scores. Give genuine and impostor lists together, "
            "named like face_genuine.txt and face_impostor.txt."
        )
    words = {cell.lower() for cell in cells.iloc[:: len(cells) // 1000 + 1].to_numpy().flat}
    if {"bonafide", "spoof"} <= words and not words & {"target", "nontarget"}:
        raise ReadError(
            f"{path} holds a spoof detector's scores, which say nothing of identity. "
            "Give those of the speaker system, whose trials are target, nontarget or spoof."
        )
    if (named := _by_content(cells)) is not None and "score" in named:
        return from_table(named, origin)
    if trial_lists and (named := _with_labels(cells, pd.concat(trial_lists), origin)) is not None:
        return from_table(named, origin)
    numeric = cells.iloc[1:_HEAD_LINES, 1:].map(is_score).to_numpy()
    has_corner = not top[0] or not is_score(top[0])
    if has_corner and len(top) > 2 and numeric.size and (not top[0] or numeric.mean() > 0.9):
        matrix = body.set_index(body.columns[0]).set_axis(top[1:], axis=1)
        if not top[0] or matrix.index.str.casefold().isin([t.casefold() for t in top[1:]]).any():
            return score_tables.from_matrix(matrix, origin, list(body.index))
    ids_first = cells.iloc[:_HEAD_LINES, 0].str.fullmatch(r"[+-]?\d+|.*[^\d.,eE+-].*").all()
    is_square = len(top) == len(cells) and all(map(is_score, top))
    if is_square and not (len(top) in _LAYOUTS and ids_first):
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
    cells = read_cells(path, is_list=True).iloc[:, -1]
    listed = cells if is_score(cells.iloc[0]) else cells.iloc[1:]
    return np.asarray(score_tables.numbers(listed, str(path)))


def square_matrix(matrix: Array, origin: str) -> ScoreTable:
    """The trials of a matrix without ids, whose diagonal is genuine."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ReadError(
            f"{origin} has the shape {matrix.shape}, but a matrix without ids must be square."
        )
    people = list(range(1, len(matrix) + 1))
    return score_tables.from_matrix(pd.DataFrame(matrix, people, people), origin, people)


def read_cells(path: Path, *, is_list: bool = False) -> pd.DataFrame:
    """The table as text from its first row on, indexed by line number."""
    with naming(path):
        text = re.sub(r"(?m)^(#(?![\dN]).*|sep=.)$", "", max(sheet_texts(path, MAX_BYTES), key=len))
    lines = [line.strip(" ") for line in first_lines(text)]
    if not (rows := last_lines(lines)):
        raise ReadError(f"{path} holds no scores.")
    one_column = is_list and all(is_score(line) for line in [*lines[1:], rows[-1]])
    separator = ";" if one_column else find_separator(lines)
    width = max(1, min(2, *(sum(map(bool, split(row, separator))) for row in rows)))
    last = split(rows[-1], separator)
    # Without names that we know, the table starts at its first line that is no title.
    separator, first = (
        (not one_column and find_header(lines, lambda cells: _is_header(cells, last)))
        or find_header(lines, lambda cells: sum(map(bool, cells)) >= width, separator)
        or (separator, 0)
    )
    with naming(path):
        # Short and empty rows are filled up to the first one's width.
        widest = max(len(split(line, separator)) for line in lines)
        limits.check_padding(widest * text.count("\n"), len(text))
    try:
        cells = pd.read_csv(
            BytesIO(("\n" * first + text.split("\n", first)[-1]).encode()),
            sep=r"\s+" if separator == SPACES else separator,
            header=None,
            skiprows=first,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        cause = str(error).split("error: ")[-1].strip()
        raise ReadError(f"Cannot read {path}: {cause}.") from error
    cells.index += first + 1
    filled = cells.to_numpy() != ""
    if separator == SPACES and (short := filled.any(axis=1) & ~filled[:, -1]).any():
        raise ReadError(f"{path}, row {cells.index[short][0]}: a column is missing.")
    if not filled.any():
        raise ReadError(f"{path} holds no scores.")
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    cells.iloc[0] = [cell.strip() for cell in cells.iloc[0]]
    return cells


def read_trial_list(cells: pd.DataFrame) -> pd.DataFrame | None:
    """The `claimed`, `probe`, `label` and any `attack` of a file with no score, as Kaldi's."""
    top = list(cells.iloc[0])
    if _is_header(top, list(cells.iloc[-1])):
        roles = score_tables.find_roles(top)
        cells = cells.iloc[1:].set_axis(top, axis=1)
        if not {"claimed", "probe", "genuine"} <= roles.keys() or "actual" in roles:
            return None
        others = cells.drop(columns=list(roles.values())).head(_HEAD_LINES)
        if others.map(lambda cell: is_number(cell.strip())).any(axis=None):
            return None
        names = {"claimed": "claimed", "probe": "probe", "genuine": "label", ATTACK: ATTACK}
        kept = {roles[role]: name for role, name in names.items() if role in roles}
        return cells[list(kept)].rename(columns=kept)
    named = _by_content(cells)
    if named is None or "score" in named or not {"claimed", "probe"} <= set(named):
        return None
    return named.filter(["claimed", "probe", "label", ATTACK])


def _by_content(cells: pd.DataFrame) -> pd.DataFrame | None:
    """The columns of a file without a header, if one of them holds the trials' labels.

    Speaker toolkits write the label, the score, and the enrolment before the test, in any order.
    """
    head = cells.iloc[:: max(1, len(cells) // 1000)].map(str.strip)
    if cells.shape[1] > 8:
        return None
    # After its label, WeSpeaker adds the two embeddings' lengths and their cohorts' mean scores.
    is_wespeaker = cells.shape[1] == 8 and head.iloc[:, 3].map(is_label).all()
    if is_wespeaker and head.iloc[:, 4:].map(is_score).all(axis=None):
        return _by_content(cells.iloc[:, :4])
    labels = head.map(is_label)
    # Bob has "attack" among the actual ids.
    worded = [c for c in cells if labels[c].mean() > 0.5 and head[c][~labels[c]].nunique() < 2]
    # Of ASVspoof's two columns of words, the first says only whether the speech is real.
    worded = [c for c in worded if not head[c].str.fullmatch(_ORIGIN).all()] or worded
    flags = [c for c in cells if {"1"} < set(cells[c].str.strip().unique()) < {"1", "0", "-1"}]
    if not (worded or flags):
        return None
    label = (worded or flags)[0]
    scored = [c for c in cells if c != label and head[c].map(is_score).mean() > 0.5]
    scored = [c for c in scored if head[c].map(is_number).any()]
    fractions = [c for c in scored if head[c].str.contains("[.,]").any()]
    # Two whole numbers and a label are a listed trial of numbered recordings.
    numbered = not fractions and len(scored) == 2 == cells.shape[1] - 1
    score = [] if numbered else (fractions or scored)[-1:]
    ids = [c for c in cells if c not in (label, *score)]
    origins = [c for c in ids if head[c].str.fullmatch(_ORIGIN).all()]
    ids = [c for c in ids if c not in origins]
    if len(fractions) > 1 or (not worded and not _are_labels(cells, label, ids)):
        return None
    columns = dict(zip(ids, ["claimed", "probe"], strict=False)) if len(ids) > 1 else {}
    columns |= {label: "label", **dict.fromkeys(score, "score")}
    # An origin names the kind of attack if it is "bonafide" or "-" for just the real trials.
    real = cells[label].str.strip().str.lower().isin(LABELS)
    for c in sorted(origins, key=lambda c: head[c].nunique())[-1:]:
        if cells[c].str.strip().str.lower().isin(["bonafide", "-"]).equals(real):
            columns[c] = ATTACK
    # Ids such as 01 against 01 name people; and a third one, the probe.
    genuine = _is_genuine(cells[label])
    if len(ids) > 1 and real.any() and (cells[ids[0]] == cells[ids[1]]).equals(genuine):
        columns |= dict(zip(ids[1:], ["actual", "probe"], strict=False))
    return cells[list(columns)].rename(columns=columns)


def _are_labels(cells: pd.DataFrame, flag: int, ids: list[int]) -> bool:
    """Whether a column of 1 and 0 holds labels, and not people's ids, probes' numbers or scores."""
    if len(ids) != 2:
        return not ids and cells.shape[1] == 2 and flag == cells.columns[1]
    same = cells[ids[0]] == cells[ids[1]]
    if flag == cells.columns[-1] and same.any():
        return False
    numbered = all(cells[c].head(_HEAD_LINES).str.fullmatch(r"\s*\d+").all() for c in ids[:1])
    genuine = _is_genuine(cells[flag])
    return (
        not (flag == cells.columns[0] and numbered)
        and not (same & ~genuine).any()
        and (2 * same.sum() < genuine.sum() or same.equals(genuine))
    )


def _is_genuine(labels: pd.Series) -> pd.Series:
    return labels.str.strip().str.lower().map(LABELS).eq(True)


def _with_labels(cells: pd.DataFrame, trials: pd.DataFrame, origin: str) -> pd.DataFrame | None:
    """Scores beside an enrolment and a test, with their labels from the list of trials.

    Kaldi puts the score last. VoxSRC puts it first, or alone in the order of the list.
    """
    numeric = cells.head(_HEAD_LINES).map(is_score).all().tolist()
    if numeric == [True] and len(cells) == len(trials):
        return trials.set_axis(cells.index).assign(score=cells.iloc[:, 0])
    if numeric == [True, False, False]:
        cells = cells.iloc[:, [1, 2, 0]]
    if cells.shape[1] < 3:
        return None
    headed = not any(map(is_number, cells.iloc[0, 2:])) and not is_score(cells.iloc[0, -1])
    if not headed and cells.shape[1] > 3:
        return None
    names = ["claimed", "probe", *(cells.iloc[0, 2:] if headed else ["score"])]
    table = cells.iloc[int(headed) :].set_axis(names, axis=1)
    listed, scored = (
        pd.MultiIndex.from_arrays([rows[role].str.strip() for role in ("claimed", "probe")])
        for rows in (trials, table)
    )
    labels = trials.filter(["label", ATTACK]).set_axis(listed)[~listed.duplicated()].fillna("")
    if (unknown := ~scored.isin(listed)).any():
        raise ReadError(
            f"{origin}, row {table.index[unknown][0]}: the list of trials lacks "
            f"{' against '.join(scored[unknown][0][::-1])[:120]}."
        )
    # A trial that has no score is a failure to compare, and counts as one.
    missing = labels.index[~labels.index.isin(scored)].to_frame(name=["claimed", "probe"])
    missing.index = range(table.index[-1] + 1, table.index[-1] + 1 + len(missing))
    table = pd.concat([table, missing]).fillna("")
    order = scored.append(pd.MultiIndex.from_frame(missing))
    return table.assign(**{name: own.to_numpy() for name, own in labels.reindex(order).items()})


def _is_header(cells: list[str], row: list[str]) -> bool:
    """Whether these cells head rows like `row`. "target" may head a column, or label a trial."""
    roles = score_tables.find_roles(cells)
    if not roles or any(cell and is_score(cell) for cell in cells[-2:]):
        return False
    has_scores = any(is_number(cell.strip()) and not cell.strip().isdecimal() for cell in row)
    labels = sum(map(is_label, cells))
    return len(roles) > 1 or not labels or has_scores or "score" in map(column_key, cells)
