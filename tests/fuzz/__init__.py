"""Coverage-guided fuzzing of all that parses a stranger's bytes."""
