"""The named protocols, with their peer methods."""
