"""A second checker of certificates, in which no bound rests on floating-point arithmetic.

It is written from docs/certificates, needs only NumPy and python-flint, and imports nothing from
cvxspca. Copy this folder anywhere and run ``python -m rigorous matrix.npy proof.npz``.
"""
