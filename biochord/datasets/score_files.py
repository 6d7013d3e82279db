"""Other systems' scores, joined by trial.

`read_scores` takes these layouts, in any mix, up to 250 MB a file:

- **Bob's 4 or 5 columns:** `claimed actual probe score`, or `claimed model actual probe score`.
- **Bob's CSV:** `bio_ref_subject_id`, `probe_subject_id`, `probe_key`, `score`.
- **A table or DataFrame:** `claimed`, `actual`, `probe`, and a column for each system.
- **biochord's `scores.csv`:** each modality is a system; `fused` is left out.
- **A matrix:** a row for each probe and a column for each claimed person. Without ids it is square,
  and its diagonal is genuine.
- **Label and score:** 1 for genuine, and 0 or -1 for an impostor.
- **WeSpeaker, SpeechBrain, VoxCeleb, ASVspoof:** a score and a label (`target`, `nontarget`,
  `spoof`; or 1 and 0) in any order, with or without the enrolment and the test. Of WeSpeaker's
  eight columns after normalisation, the third is the score.
- **Kaldi:** `enrolment test score`, given together with its list of trials, `enrolment test label`.
  A listed trial without a score is NaN.
- **VoxSRC:** `score enrolment test`, or scores alone, with the list `label enrolment test`.
- **Two lists:** files named like `face_genuine.txt` and `face_impostor.txt`, or a
  `(genuine, impostor)` pair.

A trial that one system lacks is NaN there. Declared distances are negated, and failure codes become
NaN. Scores that look like either are pointed out.

Attack trials are known by a kind in the column `attack` (or Bob's `probe_attack_type`), the label
`spoof`, or `attack/KIND` as the actual person. They may have a file of their own.

Ids that differ only in letter case are refused. Utterances such as `id10270/x/1.wav` name their
speaker before the first `/`, `-` or `_`, if that agrees with every label.

Labels and lists name no people, and nor does a file whose only ids are one claimed person and one
impostor. They are joined by position, and each trial counts as a person of its own, so their
intervals are too narrow if people recur.
"""

import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biochord.datasets import score_tables, score_text
from biochord.datasets.entries import ATTACK, FORGER, one_spelling
from biochord.datasets.score_tables import ATTACK_WORDS, TRIAL_COLUMNS, ScoreTable
from biochord.datasets.score_text import read_score_list, read_trial_list
from biochord.datasets.tables import column_key
from biochord.errors import InputError, ReadError
from biochord.io.reading import naming
from biochord.metrics import DistanceWarning, looks_like_distances
from biochord.metrics.inputs import as_scores

Codes = float | Iterable[float]
_CLASS_WORD = re.compile(
    rf"(?<![a-z])(?:(?P<impostor>non[-_ ](?:mated|target)|{'|'.join(score_tables.IMPOSTOR_WORDS)})"
    rf"|{'|'.join(score_tables.GENUINE_WORDS)})(?![a-z])",
    re.IGNORECASE,
)
_ATTACK_WORD = re.compile(rf"(?i)(?<![a-z])(?:{'|'.join(ATTACK_WORDS)})(?![a-z])")
# What the names of one system's files of real trials and of attacks differ in.
_ORIGIN_WORD = re.compile(rf"{_ATTACK_WORD.pattern}|bona.?fide|licit|real|[\W_]")


def read_scores(
    *sources: Any,
    distances: bool | str | Collection[str] = False,
    failure_codes: Codes | Mapping[str, Codes] = (),
) -> pd.DataFrame:
    """A row per trial: `claimed`, `actual`, `probe`, `genuine`, then a column for each system.

    Higher scores mean more alike, and NaN is a trial that a system has no score for.
    Where the sources name no people, each trial gets people of its own. `attrs["caveats"]` lists
    what a result must say.

    Any presentation attacks come last, with their kind in a column `attack` before the systems.
    They are not genuine, and no impostors either: those have an empty `attack`.

    Args:
        sources: Each is a file in a layout that `biochord.datasets.score_files` lists, a DataFrame,
            a square array, a (genuine, impostor) pair of lists or files, or a mapping from system
            names to any of these. A third list, or a further file with the same columns, may hold
            the attacks.
        distances: The systems for which lower means more alike, or True for all. Scores that
            look like distances and are not declared give a `DistanceWarning`.
        failure_codes: Values that mean "no score", for all systems or by system.

    Examples:
        >>> face, finger = np.array([[9, 2], [-1, 8]]), np.array([[0.1, 0.7], [0.9, 0.2]])
        >>> read_scores({"face": face, "finger": finger}, distances="finger", failure_codes=-1)
          claimed actual probe  genuine  face  finger
        0       1      1     1     True   9.0    -0.1
        1       2      1     1    False   2.0    -0.7
        2       1      2     2    False   NaN    -0.9
        3       2      2     2     True   8.0    -0.2
    """
    parts = _read_sources(sources)
    for part in parts:
        if part.ids["genuine"].nunique() < 2:
            raise ReadError(
                f"{part.origin} has {_counts(part)}, but error rates need both kinds. A trial is "
                "genuine where the claimed and the actual id are the same. Scores of an enrolment "
                "against a test, as Kaldi's are, need their list of trials as a further file."
            )
    table = _join(parts, TRIAL_COLUMNS)
    systems, real = list(table.columns[len(TRIAL_COLUMNS) :]), len(table)
    if forged := [part.attacks for part in parts if part.attacks is not None]:
        kinds = one_spelling((attacks := _join(forged, [*TRIAL_COLUMNS, ATTACK]))[ATTACK])
        attacks = attacks.assign(attack=kinds, actual=[FORGER + kind for kind in kinds])
        table.insert(len(TRIAL_COLUMNS), ATTACK, "")
        table = pd.concat([table, attacks], ignore_index=True)
    impostor = ~table["genuine"] & (np.arange(len(table)) < real)
    if isinstance(distances, bool):
        distances = systems if distances else []
    reversed_ = {distances} if isinstance(distances, str) else set(distances)
    if not isinstance(failure_codes, Mapping):
        failure_codes = dict.fromkeys(systems, _numbers(failure_codes))
    if unknown := reversed_.union(failure_codes).difference(systems):
        raise InputError(f"There is no system {min(unknown)!r}; choose from {', '.join(systems)}.")

    caveats = [caveat for part in parts for caveat in part.caveats]
    for system in systems:
        failed = table[system].isin(_numbers(failure_codes.get(system, ())))
        scores = table[system].where(np.isfinite(table[system]) & ~failed)
        if scores.isna().all():
            raise ReadError(f"{system} has no score for any trial.")
        caveats += _suspected_code(system, scores)
        table[system] = scores = -scores if system in reversed_ else scores
        if looks_like_distances(scores[table["genuine"]], scores[impostor]):
            caveats.append(
                f"{system} is declared as distances, but its genuine trials have the higher values."
                if system in reversed_
                else f"{system} looks like distances: genuine trials score lower than impostors. "
                "Declare it as distances, since higher must mean more alike."
            )
            warnings.warn(caveats[-1], DistanceWarning, stacklevel=2)
    table.attrs["caveats"] = list(dict.fromkeys(caveats))
    return table


def _join(parts: Sequence[ScoreTable], columns: list[str]) -> pd.DataFrame:
    """All trials in order of first mention, with each system's scores beside these columns."""
    first, *rest = parts
    ids = TRIAL_COLUMNS + ["template"] * all("template" in part.ids for part in parts)
    differing = [part for part in rest if not part.ids[ids].equals(first.ids[ids])]
    if not differing:
        return pd.concat([first.ids[columns], *(part.scores for part in parts)], axis=1)
    if any(part.by_position for part in parts):
        raise ReadError(
            f"Cannot join {first.origin} and {differing[0].origin}. Scores without ids are matched "
            "by position, so both must list the same trials in the same order. They have "
            f"{_counts(first)}, and {_counts(differing[0])}."
        )
    numbered = [part.ids.filter({*ids, *columns}).assign(part=n) for n, part in enumerate(parts)]
    rows = pd.concat(numbered, ignore_index=True)
    score_tables.check_case(rows.set_axis(rows.groupby("part").cumcount() + 1), "Among the sources")
    rows["key"] = rows.groupby(ids, sort=False).ngroup()
    # Each system may well have forgeries of its own.
    _check_overlap(rows, parts, needed=ATTACK not in columns)
    # Trials with the same ids are told apart by their order.
    rows["repeat"] = rows.groupby(["part", "key"]).cumcount()
    rows.index = rows.groupby(["key", "repeat"], sort=False).ngroup()
    scores = [part.scores.set_axis(rows.index[rows["part"] == n]) for n, part in enumerate(parts)]
    return rows.loc[~rows.index.duplicated(), columns].join(scores)


def _check_overlap(rows: pd.DataFrame, parts: Sequence[ScoreTable], *, needed: bool) -> None:
    listed = np.zeros((rows["key"].max() + 1, len(parts)), dtype=int)
    np.add.at(listed, (rows["key"], rows["part"]), 1)
    for number, part in enumerate(parts):
        own, others = listed[:, number], np.delete(listed, number, axis=1).max(axis=1)
        shared = (own > 0) & (others > 0)
        if needed and not shared.any():
            raise ReadError(
                f"{part.origin} shares no trial with the other sources. To be fused, systems must "
                "score the same trials, under the same claimed, actual and probe ids."
            )
        if (unequal := shared & (own != others)).any():
            trial = rows[rows["key"] == unequal.argmax()].iloc[0]
            raise ReadError(
                f"{part.origin} and another source list probe {trial['probe']} against "
                f"{trial['claimed']} a different number of times. Give each probe its own id."
            )


def _counts(part: ScoreTable) -> str:
    if part.ids["actual"].eq(ATTACK).all():
        return f"{len(part.ids):,} attacks"
    genuine = int(part.ids["genuine"].sum())
    return f"{genuine:,} genuine and {len(part.ids) - genuine:,} impostor trials"


def _numbers(codes: Any) -> list[float]:
    listed = codes if np.iterable(codes) and not isinstance(codes, str) else [codes]
    try:
        return [float(code) for code in listed]
    except (TypeError, ValueError) as error:
        raise InputError(f"failure_codes must be numbers, got {codes!r}.") from error


def _suspected_code(system: str, scores: pd.Series) -> list[str]:
    """A whole negative number that recurs among scores that are otherwise never negative."""
    codes = scores[scores < 0]
    if len(codes) < 2 or codes.nunique() > 1 or codes.iloc[0] % 1 or scores.nunique() < 20:
        return []
    return [
        f"{system} has {len(codes):,} scores of exactly {codes.iloc[0]:g} and no other negative "
        "one. If that means a failure, declare it as a failure code."
    ]


def _read_sources(sources: Sequence[Any]) -> list[ScoreTable]:
    """The trials of each source, with score columns whose names differ from all others."""
    named = list(_named(sources))
    if not named:
        raise InputError("Give at least one file or table of scores.")
    files = {Path(s).expanduser() for _, s, _ in named if _is_path(s) and Path(s).suffix != ".npy"}
    cells = {path: score_text.read_cells(path) for path in sorted(files)}
    lists = {path: trials for path in cells if (trials := read_trial_list(cells[path])) is not None}
    named = [one for one in named if not (_is_path(one[1]) and Path(one[1]).expanduser() in lists)]
    if not named:
        raise ReadError(f"{min(lists)} lists trials but no scores. Give the scores' file with it.")
    parts = [_read(source, name, cells, list(lists.values())) for name, source, _ in named]
    kept = _hand_over_attacks(parts)
    parts, named = [parts[i] for i in kept], [named[i] for i in kept]
    for part, (name, _, chosen) in zip(parts, named, strict=True):
        if part.scores.shape[1] == 1 and (chosen or part.scores.columns[0].lower() == "score"):
            part.scores.columns = [name]
    uses = Counter([*TRIAL_COLUMNS, ATTACK, *(system for part in parts for system in part.scores)])
    for part, (name, source, _) in zip(parts, named, strict=True):
        # Tools write each system's scores under one file name, in a folder of its own.
        owner = Path(source).absolute().parent.name if _is_path(source) else name
        renamed = sum(name == other for other, _, _ in named) == 1 and name not in part.scores
        prefix = name if renamed else owner
        part.scores.columns = [f"{prefix}/{s}" if uses[s] > 1 else s for s in part.scores]
        if part.attacks is not None:
            part.attacks.scores.columns = part.scores.columns
    systems = Counter(system for part in parts for system in part.scores)
    if twice := [system for system, count in systems.items() if count > 1]:
        raise InputError(f"Two systems are named {twice[0]!r}. Give each once, under its own name.")
    return parts


def _hand_over_attacks(parts: Sequence[ScoreTable]) -> list[int]:
    """Add each source of attacks without impostors to its system's. Gives the others' places."""
    kept = [i for i, p in enumerate(parts) if p.attacks is None or not p.ids["genuine"].all()]
    for part in (part for i, part in enumerate(parts) if i not in kept):
        keys = sorted(map(column_key, part.scores))
        hosts = [parts[i] for i in kept if sorted(map(column_key, parts[i].scores)) == keys]
        if len(hosts) > 1:
            own = _ORIGIN_WORD.sub("", part.origin)
            hosts = [host for host in hosts if _ORIGIN_WORD.sub("", host.origin) == own]
        if len(hosts) != 1 or part.attacks is None:
            raise ReadError(
                f"{part.origin} has attacks but no impostor trials. Give it with the one file that "
                f"has the real trials for its columns ({', '.join(part.scores)[:200]}), named like "
                "face.csv beside face-spoof.csv."
            )
        (host,) = hosts
        spelt = {column_key(system): system for system in host.scores}
        part.attacks.scores.columns = [spelt[column_key(system)] for system in part.scores]
        both = [attacks for attacks in (host.attacks, part.attacks) if attacks is not None]
        host.attacks = replace(
            part.attacks,
            ids=pd.concat([one.ids for one in both], join="inner", ignore_index=True),
            scores=pd.concat([one.scores for one in both], ignore_index=True)[host.scores.columns],
            by_position=any(one.by_position for one in both),
        )
        if len(part.ids):
            host.caveats.append(
                f"The genuine trials are those of {host.origin}, and not those of {part.origin}."
            )
    return kept


def _named(sources: Sequence[Any]) -> Iterator[tuple[str, Any, bool]]:
    """Each source with its name, and whether the caller chose that name."""
    partners = _pair_lists([Path(source) for source in sources if _is_path(source)])
    paired = {path for others in partners.values() for path in others}
    for number, source in enumerate(sources, 1):
        if isinstance(source, Mapping):
            yield from ((str(name), value, True) for name, value in source.items())
        elif not _is_path(source):
            are_files = isinstance(source, tuple | list) and source and _is_path(source[0])
            yield _list_name(Path(source[0])) if are_files else f"system {number}", source, False
        elif (path := Path(source)) in partners.keys() - paired:
            yield _list_name(path), (path, *partners[path]), False
        elif path not in paired:
            yield path.stem, path, False


def _pair_lists(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """For each genuine list, the impostor and any attack list whose names differ in that word."""
    found: dict[tuple[bool, Path], Path] = {}
    for path in paths:
        if words := list(_CLASS_WORD.finditer(path.stem)):
            found[bool(words[-1]["impostor"]), path.parent / _CLASS_WORD.sub("*", path.stem)] = path
    attacks = {path.parent / _ATTACK_WORD.sub("*", path.stem): [path] for path in paths}
    return {
        path: [found[True, rest], *attacks.get(rest, [])]
        for (impostor, rest), path in found.items()
        if not impostor and (True, rest) in found
    }


def _list_name(path: Path) -> str:
    return _CLASS_WORD.sub("", path.stem).strip("-_. ") or path.absolute().parent.name


def _read(
    source: Any, name: str, cells: Mapping[Path, pd.DataFrame], trial_lists: list[pd.DataFrame]
) -> ScoreTable:
    if _is_path(source):
        if (path := Path(source).expanduser()) in cells:
            return score_text.read_score_text(path, cells[path], trial_lists)
        with naming(path):
            matrix = np.lib.format.open_memmap(path, mode="r")
        return score_text.square_matrix(matrix, str(path))
    if isinstance(source, pd.DataFrame):
        table = source.reset_index() if any(source.index.names) else source
        table = table.rename(columns=str).reset_index(drop=True)
        if score_tables.find_roles(list(table.columns)):
            return score_tables.from_table(table, name)
        return score_tables.from_matrix(source, name, list(range(len(source))))
    if isinstance(source, np.ndarray):
        return score_text.square_matrix(source, name)
    if isinstance(source, tuple | list) and len(source) in (2, 3):
        kinds = ["genuine", "impostor", ATTACK][: len(source)]
        lists = [
            read_score_list(Path(part).expanduser()) if _is_path(part) else as_scores(part, kind)
            for part, kind in zip(source, kinds, strict=True)
        ]
        labels = np.repeat(kinds, [len(scores) for scores in lists])
        table = pd.DataFrame({"label": labels, "score": np.concatenate(lists)})
        return score_tables.from_table(table, name)
    raise InputError(
        f"Cannot take scores from a {type(source).__name__}. Give a path, a DataFrame, a square "
        "array, or a (genuine, impostor) pair."
    )


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)
