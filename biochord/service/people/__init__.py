"""What a store keeps about each person, and the tries and enrolments that change it."""
