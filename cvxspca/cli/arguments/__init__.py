"""The flags of each command. Nothing here loads NumPy, so help is instant."""
