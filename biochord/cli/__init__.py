"""The command line. It parses and prints; heavy imports stay inside the commands."""

import sys
import warnings
from contextlib import redirect_stdout
from typing import Any, TextIO, cast

from biochord.errors import BiochordError, printable_lines

BAD_CALL = 2


class _TextOnly:
    """Standard output on which no id, label or cell can steer the terminal, in any command."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # typer writes bytes to find out whether a stream is binary, and must get the real error.
        return self._stream.write(printable_lines(text) if isinstance(text, str) else text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def main() -> None:
    """Run `biochord`. An error of ours is one message and exit status 2."""
    from biochord.cli.app import app

    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable_lines(message)}\n"
    try:
        with redirect_stdout(cast(TextIO, _TextOnly(sys.stdout))):
            app(prog_name="biochord")
    except BiochordError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_CALL)
