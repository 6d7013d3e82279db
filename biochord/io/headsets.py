"""The text exports of consumer EEG headsets."""

import re

from biochord.io.clocks import seconds
from biochord.io.formats import Format
from biochord.io.source import Source
from biochord.io.streams import AUXILIARY, Channel, Stream
from biochord.io.tables import MARKER_NAME, device_stream, load


def _muse(source: Source) -> list[Stream]:
    """muse-lsl: microvolts, with times since 1970."""
    table = load(source)
    channels = {
        column: Channel(table.names[column], modality, "uV")
        for modality, pattern in (("eeg", r"tp9|af7|af8|tp10"), (AUXILIARY, r".*aux"))
        for column in table.find(pattern)
    }
    times = seconds(table, table.find("timestamps")[0])
    return device_stream(table, channels, source.rate, times, table.find(MARKER_NAME))


MUSE = Format(_muse, recognises=lambda s: re.search(r"timestamps\W+tp9\W+af7\W+af8", s.head))
