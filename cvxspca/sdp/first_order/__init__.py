"""Native solvers for the relaxations whose solutions are spread too widely for a working set."""
