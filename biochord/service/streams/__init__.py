"""Continuous authentication: sources of chunks, and the monitor that judges them."""
