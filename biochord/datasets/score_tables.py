"""Makes trials from the two shapes that scores come in: a table of trials, and a matrix."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from biochord.datasets.entries import ATTACK, ATTACK_HEADERS, attack_kind
from biochord.datasets.tables import column_key, tidy_id, unescape
from biochord.errors import ReadError
from biochord.io.layout import NO_VALUE, is_number

TRIAL_COLUMNS = ["claimed", "actual", "probe", "genuine"]
NO_PEOPLE = "The scores name no people, so trials are taken to be independent."

# Each role, with the headers that play it in order of preference.
_ROLES = {
    "claimed": (
        *("claimed", "claimed_id", "bio_ref_subject_id", "reference_id", "reference"),
        *("spk", "modelid", "model_id", "enrol", "enroll", "enrolment", "enrollment", "enroll_id"),
    ),
    "actual": ("actual", "actual_id", "real_id", "true_id", "probe_subject_id"),
    "probe": (
        *("probe", "probe_key", "probe_template_id", "probe_reference_id", "probe_id"),
        *("test_label", "trial", "trial_id", "id"),
        *("filename", "segmentid", "segment_id", "test", "test_id"),
    ),
    "template": ("template", "bio_ref_template_id", "bio_ref_reference_id", "model_label"),
    "genuine": ("genuine", "is_genuine", "label", "target", "mated", "asv_label", "targettype"),
    "attack": ATTACK_HEADERS,
}
GENUINE_WORDS = (
    *("genuine", "gen", "true", "mated", "target", "tgt", "client"),
    *("positive", "positives"),
)
IMPOSTOR_WORDS = (
    *("impostor", "imposter", "impostors", "imp", "false", "nonmated", "nontarget"),
    *("negative", "negatives"),
)
LABELS = dict.fromkeys(("1", "+1", "yes", "y", "t", *GENUINE_WORDS), True) | dict.fromkeys(
    ("0", "-1", "no", "n", "f", "non-mated", "non-target", *IMPOSTOR_WORDS), False
)
ATTACK_WORDS = ("spoof", "spoofs", "spoofed", "attack", "attacks", "forgery", "forgeries")
# The speaker in `id10270/x/1.wav`, `19-198-01`, `ann_2` or `voxceleb1/id10270/x/1.wav`.
_SPEAKERS = ("^[^/]*", "^[^-]*", "^[^_]*", r"\bid\d{5}")
_ATTACK_LABEL = re.compile(rf"({'|'.join(ATTACK_WORDS)})(?:$|[/_](.*))", re.IGNORECASE)


@dataclass
class ScoreTable:
    """What one source holds; `ids` and `scores` have a row per trial of a real sample."""

    origin: str
    ids: pd.DataFrame
    scores: pd.DataFrame
    by_position: bool = False
    caveats: list[str] = field(default_factory=list)
    attacks: "ScoreTable | None" = None


def is_label(cell: str) -> bool:
    """Whether this word, and no digit or letter, says what kind a trial is."""
    word = cell.strip().lower()
    return word in ATTACK_WORDS or (len(word) > 2 and word in LABELS and word != "yes")


def check_case(ids: pd.DataFrame, origin: str) -> None:
    """Refuse ids that may be one person or two. The index gives the rows for the message."""
    spellings = pd.concat([ids["claimed"].drop_duplicates(), ids["actual"].drop_duplicates()])
    first: dict[str, str] = {}
    for row, name in spellings.sort_index(kind="stable").items():
        if (other := first.setdefault(name.casefold(), name)) != name:
            raise ReadError(
                f"{origin}, row {row}: the id {name!r} differs from {other!r} only in letter case. "
                "Spell one person alike, and two people differently."
            )


def find_roles(headers: list[str]) -> dict[str, str]:
    """Which header plays each role; empty unless they tell what kind a trial is."""
    spelt = {column_key(header): header for header in headers}
    found = {role: [spelt[n] for n in names if n in spelt] for role, names in _ROLES.items()}
    roles = {role: matches[0] for role, matches in found.items() if matches}
    # A table of attacks alone needs neither a label nor an actual person.
    told = "genuine" in roles or ("claimed" in roles and roles.keys() & {"actual", ATTACK})
    return roles if told else {}


def from_table(table: pd.DataFrame, origin: str) -> ScoreTable:
    """The trials of a table with a header. Its index gives the row numbers for messages."""
    roles = find_roles(list(table.columns))
    if table.empty:
        raise ReadError(f"{origin} holds no scores.")
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise ReadError(f"{origin} has more than one column {twice!r}.")
    ids = pd.DataFrame({role: _text(table[header]) for role, header in roles.items()})
    systems = {name: numbers(table[name], origin) for name in _score_columns(table)}
    if not systems:
        raise ReadError(f"{origin} has no column of scores: {', '.join(table.columns)[:200]}.")
    scores, kinds = pd.DataFrame(systems), _attack_kinds(ids)
    real = (kinds == "").to_numpy()
    ids, forged, caveats = ids[real], ids[~real].assign(attack=kinds[~real].to_numpy()), []
    if not real.any():
        nobody = pd.DataFrame(columns=TRIAL_COLUMNS)
        return ScoreTable(origin, nobody, scores[real], attacks=_attacks(forged, scores, origin))
    if not roles.keys() & {"actual", "genuine"}:
        raise ReadError(
            f"{origin}, row {ids.index[0]}: this is no attack, so the table needs a column actual "
            "or label to say whether it is genuine."
        )
    for pattern in _SPEAKERS if "actual" not in ids and {"claimed", "probe"} <= set(ids) else ():
        named = _with_speakers(ids, pattern)
        if ((named["claimed"] == named["actual"]) == _labels(ids["genuine"], origin)).all():
            ids, forged = named, _with_speakers(forged, pattern)
            break
    if {"claimed", "actual"} <= set(ids):
        ids = _with_people(ids, origin)
        # Ids such as x against x, and x against y, on every row only stand in for a label.
        if ids["claimed"].nunique() == 1 and ids["actual"].nunique() == 2:
            ids, forged = ids[["genuine"]].astype(str), forged[[ATTACK]]
    by_position = "probe" not in ids
    if not {"claimed", "actual"} <= set(ids):
        ids = _without_people(ids, origin)
        caveats.append(NO_PEOPLE)
    attacks = None if real.all() else _attacks(forged, scores[~real], origin)
    ids, scores = ids.reset_index(drop=True), scores[real].reset_index(drop=True)
    return ScoreTable(origin, ids, scores, by_position, caveats, attacks)


def from_matrix(matrix: pd.DataFrame, origin: str, rows: list[int]) -> ScoreTable:
    """The trials of a matrix whose index holds the probes' people and its columns the claimed."""
    actual, claimed = (_text(pd.Series(ids)) for ids in (matrix.index, matrix.columns))
    if not actual.isin(claimed).any():
        raise ReadError(
            f"{origin} is no table of trials, which needs the columns claimed and actual, or "
            "label. Nor is it a matrix, which needs the same ids on its rows and columns."
        )
    strangers = actual[~actual.isin(claimed)].unique()
    caveats = [
        f"{len(strangers)} people in {origin}, such as {name}, have a row but no column."
        for name in strangers[:1]
    ]
    again = actual.groupby(actual).cumcount()
    probe = actual.where(again == 0, actual + " (" + (again + 1).astype(str) + ")")
    people, probes = (ids.to_numpy().repeat(len(claimed)) for ids in (actual, probe))
    trials = {"claimed": np.tile(claimed, len(actual)), "actual": people, "probe": probes}
    table = pd.DataFrame(trials, index=np.repeat(rows, len(claimed)))
    scores = numbers(pd.Series(matrix.to_numpy().ravel(), index=table.index), origin)
    ids = _with_people(table, origin).reset_index(drop=True)
    return ScoreTable(origin, ids, pd.DataFrame({"score": scores.to_numpy()}), caveats=caveats)


def numbers(cells: pd.Series, origin: str) -> pd.Series:
    """Scores as floats, with a decimal point or a decimal comma, and NaN where there is none."""
    try:
        return cells.astype(float)
    except (TypeError, ValueError):
        text = cells.fillna("").astype(str).str.strip().str.replace("−", "-")
    comma = text.str.contains(",", regex=False)
    grouped = text[comma].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()
    if comma.any() and (grouped or text.str.contains(".", regex=False).any()):
        raise _cell_error(text, comma, origin, "may hold a thousands separator; remove those")
    text = text.mask(text.str.lower().isin(NO_VALUE), "nan").str.replace(",", ".")
    try:
        return text.astype(float)
    except ValueError:
        bad = pd.to_numeric(text, errors="coerce").isna() & (text != "nan")
        raise _cell_error(text, bad, origin, "is no score") from None


def is_score(cell: str) -> bool:
    """Whether a cell is a number, or stands for a missing one."""
    return is_number(cell.strip()) or cell.strip().lower() in NO_VALUE


def _score_columns(table: pd.DataFrame) -> list[str]:
    reserved = {"", "fold", "unnamed_0", "flagged"}.union(*_ROLES.values())
    keys = {name: column_key(name) for name in table if column_key(name) not in reserved}
    # Beside Bob's scores, numbers are facts about the people, such as their age.
    keys = {n: k for n, k in keys.items() if not k.startswith(("probe_", "bio_ref_"))}
    if "score" in keys.values():
        return [name for name, key in keys.items() if "score" in key.split("_")]
    cells = {name: table[name][table[name] != ""].dropna().head(100).astype(str) for name in keys}
    names = [name for name in keys if any(map(is_number, cells[name].str.strip()))]
    names = [name for name in names if keys[name].split("_")[-1] != "accepted"]
    # A fused score is made from the others, so it is no further system.
    return [name for name in names if keys[name] not in ("fused", "net")] or names


def _with_people(ids: pd.DataFrame, origin: str) -> pd.DataFrame:
    for role in ("claimed", "actual"):
        if (empty := ids[role] == "").any():
            raise ReadError(f"{origin}, row {empty.idxmax()}: the {role} id is empty.")
    check_case(ids, origin)
    genuine = ids["claimed"] == ids["actual"]
    if "genuine" in ids and (differs := _labels(ids["genuine"], origin) != genuine).any():
        raise _cell_error(ids["genuine"], differs, origin, "contradicts the claimed and actual ids")
    return ids.assign(genuine=genuine, probe=ids.get("probe", ids["actual"]))


def _attack_kinds(ids: pd.DataFrame) -> pd.Series:
    """Each trial's kind of attack, from its own column, the label or the actual id; or empty."""
    kinds = pd.Series("", index=ids.index, dtype=object)
    for role in (role for role in ("actual", "genuine", ATTACK) if role in ids):
        read = attack_kind if role == ATTACK else _labelled_kind
        own = ids[role].map({cell: read(cell) for cell in ids[role].unique()})
        kinds = kinds.mask(own != "", own)
    return kinds


def _labelled_kind(cell: str) -> str:
    """Such as "spoof", or Bob's "attack/print"."""
    found = _ATTACK_LABEL.match(cell)
    return found[2] or found[1].lower() if found else ""


def _attacks(ids: pd.DataFrame, scores: pd.DataFrame, origin: str) -> ScoreTable:
    if "claimed" in ids and (empty := ids["claimed"] == "").any():
        raise ReadError(f"{origin}, row {empty.idxmax()}: the claimed id is empty.")
    ids = ids.reset_index(drop=True)
    probe = ids.get("probe", "attack " + pd.Series(range(1, len(ids) + 1)).astype(str))
    claimed = ids.get("claimed", "victim of " + probe)
    named = ids.assign(claimed=claimed, actual=ATTACK, probe=probe, genuine=False)
    return ScoreTable(origin, named, scores.reset_index(drop=True), "probe" not in ids)


def _with_speakers(ids: pd.DataFrame, pattern: str) -> pd.DataFrame:
    """With the people that this pattern finds in the names of the enrolment and of the test."""
    claimed, actual = (_text(ids[role], pattern) for role in ("claimed", "probe"))
    return ids.assign(template=ids["claimed"], claimed=claimed, actual=actual)


def _without_people(ids: pd.DataFrame, origin: str) -> pd.DataFrame:
    genuine = _labels(ids["genuine"], origin)
    probe = ids.get("probe", pd.Series(range(1, len(ids) + 1), index=ids.index).astype(str))
    claimed = ids.get("claimed", "trial " + probe)
    actual = claimed.where(genuine, "impostor " + probe)
    return ids.assign(claimed=claimed, actual=actual, probe=probe, genuine=genuine)


def _labels(cells: pd.Series, origin: str) -> pd.Series:
    # numpy.savetxt writes the label 1 as 1.000000e+00.
    spelt = {label: re.sub(r"[.,]0+(e\+0+)?$", "", label.lower()) for label in cells.unique()}
    genuine = cells.map({label: LABELS.get(plain) for label, plain in spelt.items()})
    if (unknown := genuine.isna()).any():
        raise _cell_error(cells, unknown, origin, "is no label; use 1 for genuine, else 0 or -1")
    if {"0", "-1"} <= set(spelt.values()):
        raise ReadError(
            f"{origin} has both 0 and -1 as labels. Use only one of them for impostors."
        )
    return genuine.astype(bool)


def _text(cells: pd.Series, part: str = "") -> pd.Series:
    index, distinct = pd.factorize(cells)
    # A missing id has the index -1.
    names = [unescape(tidy_id(str(name))) for name in distinct] + [""]
    names = [found[0] if part and (found := re.search(part, n)) else n for n in names]
    return pd.Series(np.array(names, dtype=object)[index], index=cells.index, dtype=str)


def _cell_error(cells: pd.Series, bad: pd.Series, origin: str, cause: str) -> ReadError:
    first = int(np.argmax(bad))
    return ReadError(f"{origin}, row {cells.index[first]}: {cells.iloc[first][:40]!r} {cause}.")
