"""Keys bound to a person."""
