"""One module a suite. Its docstring is the title, and run(context) returns its tables."""
