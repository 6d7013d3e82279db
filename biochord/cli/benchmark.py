"""The `benchmark` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from biochord.cli import options


def benchmark(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Which to run. [default: all]")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", envvar="BIOCHORD_DATA", help="A folder per data set.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write DIR/NAME/scores.csv.")] = None,
    peers: Annotated[bool, Option(help="Run the peer methods on the same trials.")] = True,
    check: Annotated[bool, Option("--check", help="Exit 1 if a figure misses its bound.")] = False,
    show: Annotated[bool, Option("--list", help="List the names and stop.")] = False,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Run the named protocols on real data, beside their baselines.

    Example: biochord benchmark eegmat ecg-id --data ~/biochord-data --out results
    """
    from biochord import benchmarks

    if show:
        print("\n".join(benchmarks.names()))
        return
    missed = False
    runs = benchmarks.run(names, data, out=out, peers=peers, n_jobs=n_jobs, cache=cache)
    for name, result in runs:
        print(f"{name}\n{result}\n", flush=True)
        missed |= not all(figure.holds for figure in result.figures)
    if check and missed:
        raise Exit(1)
