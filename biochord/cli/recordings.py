"""The commands that look at recordings: `inspect` and `scan`."""

from pathlib import Path
from typing import Annotated

import typer

import biochord as bc
from biochord.cli import options
from biochord.errors import InputError, printable


def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A recording in any known format.")],
    reading: options.Reading,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="OUT.png", help="Draw it with the beats, blinks or steps found."),
    ] = None,
) -> None:
    """Say what a file holds, and whether it is usable.

    Example: biochord inspect watch.csv --plot watch.png
    """
    from biochord.evaluation import inspection

    findings = inspection.inspect(bc.read(file, **reading.arguments()))
    typer.echo("\n\n".join(map(str, findings)))
    if plot is not None:
        figure = inspection.plot(findings)
        try:
            figure.savefig(plot, dpi=120)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot write the plot to {plot}: {error}") from error
        typer.echo(f"\nWrote {plot}")


def scan(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the recordings.")],
    reading: options.Reading,
    pattern: Annotated[
        str | None,
        typer.Option(
            help="Their paths, with {person} and {session}, and optionally {attempt} and "
            "{modality}. * is any text, and **/ any folders. A BIDS folder needs none.",
            show_default="{person}/{session}/*",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write.", show_default="FOLDER/manifest.csv")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Write a manifest for a folder of recordings.

    Example: biochord scan study --pattern "{person}/{session}/*.edf"
    """
    manifest = out or folder / "manifest.csv"
    cohort = bc.datasets.scan(folder, pattern, manifest, overwrite=overwrite, **reading.arguments())
    first = cohort.entries[0]
    typer.echo(f"Wrote {manifest}: {cohort}")
    example = f"For example, {first.name} is person {first.person}, session {first.session}."
    typer.echo(printable(example))
