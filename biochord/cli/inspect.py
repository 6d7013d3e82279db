"""`biochord inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from biochord.cli import options
from biochord.errors import InputError


def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A recording in any known format.")],
    plot: Annotated[
        Path | None,
        typer.Option(metavar="OUT.png", help="Draw it with the beats, blinks or steps found."),
    ] = None,
    modality: options.ReadModality = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    channels: options.Channels = None,
    start: options.Start = None,
    stop: options.Stop = None,
) -> None:
    """Say what a file holds, and whether it is usable.

    Example: biochord inspect watch.csv --plot watch.png
    """
    from biochord.evaluation import inspection
    from biochord.io import read

    names = options.split_names(channels)
    sample = read(file, modality, rate=rate, unit=unit, channels=names, start=start, stop=stop)
    findings = inspection.inspect(sample)
    typer.echo("\n\n".join(map(str, findings)))
    if plot is not None:
        figure = inspection.plot(findings)
        try:
            figure.savefig(plot, dpi=120)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot write the plot to {plot}: {error}") from error
        typer.echo(f"\nWrote {plot}")
