"""Tables in files: read as people save them, and written so that text stays text."""

from cvxspca.tables.read import read_table
from cvxspca.tables.table import Table

__all__ = ["Table", "read_table"]
