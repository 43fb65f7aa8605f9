"""Proofs and their checkers, which use NumPy alone and nothing of the solvers."""
