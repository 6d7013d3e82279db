"""How much of a score is the person, and how much the conditions of the recording."""
