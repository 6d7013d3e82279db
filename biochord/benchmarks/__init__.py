"""The named protocols on real recordings, each beside its baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from biochord.benchmarks.base import Result, with_known_misses
from biochord.benchmarks.manifests import MANIFESTS
from biochord.errors import InputError
from biochord.evaluation.output import as_json, check_writable, write_together
from biochord.pipeline.runner import Runner
from biochord.registry import Registry

# Protocols of their own: functions from the data folder to a result.
_OTHERS = Registry(
    "benchmark",
    "biochord.benchmarks",
    {
        "cmu-keystroke": "biochord.benchmarks.keystroke:run",
        "bssr1": "biochord.benchmarks.score_sets:run_bssr1",
        "sasv-scores": "biochord.benchmarks.score_sets:run_sasv",
        "one-in-10k": "biochord.benchmarks.one_in_10k:run",
        "plv-windows": "biochord.benchmarks.plv_windows:run",
        "svc2004": "biochord.benchmarks.svc2004:run",
        "ludb": "biochord.benchmarks.ludb:run",
        "eegmmidb-biohash": "biochord.benchmarks.protection:run_biohash",
        "eegmmidb-keys": "biochord.benchmarks.protection:run_commitment",
        "eegmmidb-extractor": "biochord.benchmarks.protection:run_extractor",
        "eegmmidb-vault": "biochord.benchmarks.protection:run_vault",
        "eegmmidb-binary": "biochord.benchmarks.protection:run_binary",
        "eegmmidb-levels": "biochord.benchmarks.protection:run_levels",
        "eegmmidb-combining": "biochord.benchmarks.protection:run_combining",
        "eegmat-keys": "biochord.benchmarks.protection:run_fused",
        "forgeries": "biochord.benchmarks.forgeries:run",
        "takeover": "biochord.benchmarks.takeover:run",
        "tries": "biochord.benchmarks.starters:run_tries",
        "combined": "biochord.benchmarks.starters:run_combined",
        "starters": "biochord.benchmarks.starters:run",
        "eegmat-encrypted": "biochord.benchmarks.encrypted:run",
    },
)


def names() -> list[str]:
    """Every benchmark's name."""
    return [*MANIFESTS, *_OTHERS.names()]


def run(
    chosen: Sequence[str] | None,
    data: Path | None,
    *,
    out: Path | None = None,
    peers: bool = True,
    n_jobs: int | None = None,
    cache: Path | None = None,
) -> Iterator[tuple[str, Result]]:
    """Run benchmarks by name, or all of them, and give each result as soon as it is there.

    Args:
        chosen: Their names.
        data: The folder that holds a folder for each data set.
        out: Where to write `NAME/scores.csv` and `NAME/figures.json`.
        peers: Whether to run the peer methods on the manifests too.
        n_jobs: Workers, as in joblib.
        cache: A folder in which to keep features between runs.
    """
    wanted = [name.lower() for name in chosen or names()]
    if unknown := [name for name in wanted if name not in names()]:
        raise InputError(f"Unknown benchmark {unknown[0]!r}; choose from {', '.join(names())}.")
    if data is None or not data.expanduser().is_dir():
        raise InputError(f"Give the folder of data sets with --data or BIOCHORD_DATA; got {data}.")
    if out is not None:
        check_writable(out)
    runner, folder = Runner.of(n_jobs, cache, None), data.expanduser()
    for name in wanted:
        if name in MANIFESTS:
            result = MANIFESTS[name].run(folder, peers=peers, n_jobs=n_jobs, cache=cache)
        else:
            (result,) = runner.map(_OTHERS.get(name), [folder], name, threads=True)
        result = with_known_misses(name, result)
        if out is not None:
            figures = as_json({"figures": [asdict(figure) for figure in result.figures]})
            write_together(out / name, {"scores.csv": result.scores, "figures.json": figures})
        yield name, result
