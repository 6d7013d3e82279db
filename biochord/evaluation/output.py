"""Writing results."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from biochord.datasets.tables import write_csv
from biochord.errors import InputError

_CAVEATS = {
    "simulated": "These people are simulated: the figures say nothing about real accuracy.",
    "chimeric": "These people are chimeric, paired from separate data sets. Their modalities are "
    "independent, as a real person's may not be.",
}


def caveat_sentences(caveats: Iterable[str]) -> list[str]:
    """Each caveat as a sentence."""
    return [_CAVEATS.get(caveat, caveat) for caveat in caveats]


def as_records(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """A table's rows by name, with None for NaN, which JSON lacks."""
    return dict(table.astype(object).where(table.notna(), None).to_dict("index"))


def as_json(content: Mapping[str, Any]) -> str:
    """Strict, indented JSON."""
    return json.dumps(content, indent=2, allow_nan=False, default=lambda x: x.item()) + "\n"


def check_writable(folder: str | PathLike[str]) -> None:
    """Refuse a folder that could not be made or written to, without making it."""
    target = Path(folder).absolute()
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is no folder that you may write in.")


def write_together(folder: str | PathLike[str], files: Mapping[str, str | pd.DataFrame]) -> None:
    """Write texts and CSV tables by name. An interrupted run leaves earlier files whole."""
    target = Path(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target) as scratch:
            for name, content in files.items():
                if isinstance(content, str):
                    Path(scratch, name).write_text(content, encoding="utf-8")
                else:
                    write_csv(content, Path(scratch, name))
            for name in files:
                Path(scratch, name).replace(target / name)
    except OSError as error:
        raise InputError(f"Cannot write to {target}: {error.strerror}.") from error
