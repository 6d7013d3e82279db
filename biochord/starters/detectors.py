"""Builds the forgery detectors: `python -m biochord.starters.detectors DATA [NAME...]`."""

from pathlib import Path
from typing import Annotated

import typer

from biochord.authenticator import Authenticator
from biochord.datasets.cohort import Cohort
from biochord.matching.rows import evenly
from biochord.model_file import write_model
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.forgery_detector import ForgeryDetector, examples_of
from biochord.pipeline.runner import Runner
from biochord.starters import DETECTED, MODELS
from biochord.starters.sources import background

# From each source, so that all have the same say. Every third one is also forged and troubled.
_PEOPLE, _COPIED_EVERY = 150, 3


def build(name: str, data: Path, runner: Runner) -> ForgeryDetector:
    """Learn from each person's first and last sample, as the starter's front end sees them."""
    front_end = Authenticator.load(MODELS / f"{name}.model").front_end_
    cohort, examples = background(name, data), []
    for source in dict.fromkeys(entry.sensor for entry in cohort):
        people = evenly(sorted({e.person for e in cohort if e.sensor == source}), _PEOPLE)
        ends = Cohort(e for person in people for e in evenly(cohort.subset([person]).entries, 2))
        samples = extract_with(front_end, ends, runner, people[::_COPIED_EVERY], distinct=False)
        examples += examples_of(samples, name)
    return ForgeryDetector().fit(examples)


def main(
    data: Path,
    names: Annotated[list[str] | None, typer.Argument()] = None,
    cache: Path | None = None,
) -> None:
    """Rebuild the detectors in the package, or those named, from the folder of data sets."""
    for name in (name for name in DETECTED if name in (names or DETECTED)):
        detector, path = (
            build(name, data, Runner.of(None, cache, None)),
            MODELS / f"{name}.detector",
        )
        write_model(path, "detector", detector, overwrite=True)
        path.chmod(0o644)
        typer.echo(f"{name}: {detector.summary()}")


if __name__ == "__main__":
    typer.run(main)
