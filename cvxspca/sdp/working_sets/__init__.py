"""Solve on a few variables, to a gap that is verified for all of S."""
