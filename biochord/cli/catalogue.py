"""The small commands: what is installed, and clearing the cache."""

import inspect
from pathlib import Path
from typing import Annotated

from typer import Argument

import biochord as bc


def modalities() -> None:
    """List the installed modalities, plug-ins too.

    Example: biochord modalities
    """
    from biochord.modalities.plugins import make_modality
    from biochord.registry import MODALITIES

    for name in MODALITIES.names():
        try:
            about = _first_line(make_modality(name))
        except bc.BiochordError as error:
            about = f"BROKEN. {error}"
        print(f"{name:<11} {MODALITIES.origin(name):<14} {about}")


def recipes() -> None:
    """List the published systems that `evaluate --recipe` runs.

    Example: biochord recipes
    """
    for name in bc.recipes.names():
        print(f"{name:<24} {_first_line(bc.recipes.RECIPES.get(name))}")


def clear_cache(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder given to --cache.")],
) -> None:
    """Delete cached features. Other files in the folder stay.

    Example: biochord clear-cache ~/.cache/biochord-features
    """
    print(f"Deleted {bc.FeatureCache(folder).clear()} cached results from {folder}.")


def _first_line(part: object) -> str:
    return (inspect.getdoc(part) or "").partition("\n")[0]
