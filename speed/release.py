"""`biochord evaluate` on EEG and ECG, against the same command in the first release."""

import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from speed.timing import Ratio, cpu_seconds
from speed.workload import manifest

RELEASE = "9a4a22d"


def measure() -> list[Ratio]:
    root = Path(__file__).parents[1]
    archive = subprocess.check_output(["git", "archive", RELEASE, "biochord"], cwd=root)
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(scratch, filter="data")
        people = manifest(Path(scratch)).absolute()
        command = ["-m", "biochord", "evaluate", people, "--window", "10", "--far", "0.01"]
        ours, released = (
            cpu_seconds(
                *command,
                cwd=scratch,
                env=os.environ | {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"},
            )
            for code in (root, scratch)
        )
    return [Ratio("CPU time of evaluate", "release 0.1.0", ours, released, must=1 / 2, aim=1)]
