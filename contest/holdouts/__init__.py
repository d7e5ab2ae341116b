"""Hold-outs: copies of the contest in which we know the answers, made as the organiser did."""

from contest.holdouts.drawing import Holdout, HoldoutDesign, draw_holdouts

__all__ = ["Holdout", "HoldoutDesign", "draw_holdouts"]
