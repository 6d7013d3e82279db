"""Motion tables whose units their headers do not state. phyphox files are plain tables."""

import re

import numpy as np

from biochord.errors import ReadError
from biochord.io.formats import Format
from biochord.io.source import Source
from biochord.io.streams import Channel, Stream
from biochord.io.tables import load, timed_stream


def _core_motion(source: Source) -> list[Stream]:
    """Apple splits acceleration, in g, into gravity and the user's share."""
    table = load(source)

    def vector(name: str) -> list[int]:
        found = [table.find(rf"(motion)?{name}[ ._]?{axis}( ?\(.*\))?") for axis in "xyz"]
        return [columns[0] for columns in found] if all(found) else []

    user, gravity, turning = map(vector, ("user[ _]?acceleration", "gravity", "rotation[ _]?rate"))
    if not user:
        raise ReadError("it lacks one of the columns userAcceleration.x, .y and .z.")
    data = np.array([table.numbers(column) for column in user + turning])
    if gravity:
        data[:3] += [table.numbers(column) for column in gravity]
    channels = [Channel(f"acc_{axis}", "gait", "g") for axis in "xyz"]
    channels += [Channel(f"gyro_{axis}", "gait", "rad/s") for axis in "xyz" if turning]
    return timed_stream(table, data, channels, source)


CORE_MOTION = Format(
    _core_motion, recognises=lambda source: re.search(r"user[ _]?acceleration[ ._]?x", source.head)
)
