"""From a contest's files to a submission, an estimate of its score, and the reasons."""
