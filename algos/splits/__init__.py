"""Hold-outs: copies of the contest in which we know the answers, made as the organiser did."""
