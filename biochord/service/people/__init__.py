"""What a store keeps about each person, and the tries, enrolments and refits that change it."""
