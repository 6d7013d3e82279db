"""A door that opens for a grant. It works offline, and needs only `pip install pyjwt[crypto]`.

Usage: python door.py NAME PUBLIC_KEY_FILE, with a grant on each line of standard input.
"""

import sys
import time
from pathlib import Path

import jwt

CLOCK_SKEW = 2


class Door:
    """Checks grants with the server's public key, and takes each of them once."""

    def __init__(self, name: str, public_key: str) -> None:
        self.name, self.public_key = name, public_key
        self.used: dict[str, float] = {}

    def admit(self, grant: str) -> str | None:
        """Who may come in; None if the grant is forged, expired, used, or for another device."""
        try:
            claims = jwt.decode(
                grant,
                self.public_key,
                algorithms=["EdDSA"],
                audience=self.name,
                issuer="biochord",
                leeway=CLOCK_SKEW,
                options={"require": ["exp", "sub", "jti"]},
            )
        except jwt.InvalidTokenError:
            return None
        if claims["jti"] in self.used:
            return None
        self.used = {jti: until for jti, until in self.used.items() if until > time.time()}
        self.used[claims["jti"]] = claims["exp"] + CLOCK_SKEW
        return claims["sub"]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    door = Door(sys.argv[1], Path(sys.argv[2]).read_text())
    for line in sys.stdin:
        person = door.admit(line.strip())
        print("closed" if person is None else f"open for {person}", flush=True)
