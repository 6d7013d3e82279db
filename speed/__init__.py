"""Timing scripts: `make bench` runs them all."""
