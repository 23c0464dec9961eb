"""From raw strings to terms, counts and verdicts."""
