"""What every layer needs, and none of it about sparse PCA."""
