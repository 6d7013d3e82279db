"""Feature extractors as pure functions on arrays."""
