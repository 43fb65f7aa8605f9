"""Solve the relaxations: whole, on working sets, or by ADMM."""
