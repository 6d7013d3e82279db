"""From the files of one call to its samples."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from biochord.io import companions, read_all
from biochord.signals import Sample


def read_files(
    paths: Sequence[Path],
    longest: float,
    *,
    start: float | None = None,
    stop: float | None = None,
    **options: Any,
) -> list[Sample]:
    """The files' samples. Files of different sensors go together, in the order given.

    Only just over `longest` seconds are read, so that a store can refuse a long file quickly.
    A file that belongs to another's header, such as WFDB data, is read with that header.
    """
    bound = (start or 0) + longest + 1
    stop = bound if stop is None else min(stop, bound)
    headers = [path for path in paths if path.suffix.lower() in (".hea", ".vhdr", ".set")]
    parts = {part for header in headers for part in companions(header) if part != header}
    by_source: dict[str, list[Any]] = {}
    for path in (path for path in paths if path not in parts):
        for sample in read_all(path, start=start, stop=stop, **options):
            for source, recording in sample.items():
                by_source.setdefault(source, []).append(recording)
    rows = (zip(by_source, row, strict=True) for row in zip_longest(*by_source.values()))
    return [{source: one for source, one in row if one is not None} for row in rows]
