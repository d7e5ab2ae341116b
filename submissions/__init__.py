"""Files as the organiser has them: parsers, submission formats, rules and metrics."""
