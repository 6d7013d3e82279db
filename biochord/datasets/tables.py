"""CSV files that are safe to open in a spreadsheet, and cells as spreadsheets save them."""

import re
import unicodedata
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from biochord.errors import InputError, file_errors

if TYPE_CHECKING:
    import pandas as pd

# Text that already starts with apostrophes gets one more, so that escaping can be undone.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
# Full-width letters, as East Asian keyboards type them, and the digits of other scripts.
_WIDE_OR_DIGIT = re.compile(r"[\uff01-\uff5e]|(?![0-9])\d")
_MISSING = re.compile(r"(?i)|[-–—?.]+|#?n[/.]?a\.?|#nv|<na>|na[nt]|none|null|#[a-z/0]+[!?]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(frame: "pd.DataFrame", path: str | PathLike[str]) -> None:
    """Write a table, without its index, so that the file is either whole or untouched.

    Text that a spreadsheet would run as a formula, such as `=1+1`, gets a leading apostrophe.
    biochord's readers take it off again. Numbers stay numbers, and NaN is an empty cell.
    """
    target = Path(path)
    safe = frame.rename(columns=escape)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            # As categories, millions of trials cost one check for each distinct id.
            cells = safe.iloc[:, position].astype("category")
            safe.isetitem(position, cells.cat.rename_categories(escape))
    with file_errors(InputError, f"write {target}"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch:
            safe.to_csv(draft := Path(scratch, "table"), index=False, lineterminator="\n")
            draft.replace(target)


def escape(cell: Any) -> Any:
    """The cell, with an apostrophe in front if a spreadsheet would take it for a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def unescape(cell: str) -> str:
    """Undo `escape`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def tidy_id(text: str) -> str:
    """An id without the differences that nobody means: in spaces, accents' forms and width."""
    text = _WIDE_OR_DIGIT.sub(_plain, text.replace("\u200b", ""))
    return " ".join(unicodedata.normalize("NFC", text).split())


def _plain(found: re.Match[str]) -> str:
    return str(int(found[0])) if found[0].isdecimal() else unicodedata.normalize("NFKC", found[0])


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or has a program's or a person's sign for that, such as `#N/A`."""
    return _MISSING.fullmatch(tidy_id(cell)) is not None


def column_key(header: str) -> str:
    """A header in lower case with underscores: " Probe Key" gives "probe_key"."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key under which "2" comes before "10"."""
    parts = re.findall(r"(\d{0,99})(\D*)", text.casefold())
    return [(int(number) if number else -1, rest) for number, rest in parts]
