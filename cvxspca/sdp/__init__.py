"""Solve the relaxations: whole, on working sets, or by a first-order method."""
