"""A whole cohort at once: its features, the search for leaks, and who is held out when."""
