"""The proof that no orthogonal or disjoint set of components beats a bound."""
