"""The first-order solver that goes by the name `native`."""
