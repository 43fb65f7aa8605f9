"""The native solver of `basic`, `l1` and `fantope`, with parts that `first_order` shares."""
