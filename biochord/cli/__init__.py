"""The command line. It parses and prints; heavy imports stay inside the commands."""

import sys
import warnings

from biochord.errors import BiochordError

BAD_CALL = 2


def main() -> None:
    """Run `biochord`. An error of ours is one message and exit status 2."""
    from biochord.cli.app import app

    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="biochord")
    except BiochordError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_CALL)
