"""Speed, as ratios to a peer or to the last release in the same run."""
