"""`biochord --help` in a new process, against importing numpy."""

import subprocess
import sys
from functools import partial

from speed.timing import Ratio, side_by_side


def measure() -> list[Ratio]:
    calls = ([sys.executable, "-m", "biochord", "--help"], [sys.executable, "-c", "import numpy"])
    runs = [partial(subprocess.run, call, check=True, capture_output=True) for call in calls]
    ours, numpy = side_by_side(*runs)
    return [Ratio("biochord --help", "import numpy", ours, numpy, must=1 / 3, aim=1 / 1.5)]
