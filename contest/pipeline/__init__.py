"""The job behind `run-all` and `blend`, for lists and for ratings."""
