"""Speed, as ratios to a peer or baseline in the same run."""
