"""Several components: finding them one by one, refining them, and saying what they explain."""
