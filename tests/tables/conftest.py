import pytest

import cvxspca as cs


@pytest.fixture
def read(tmp_path):
    """Save text or bytes, and read them back as a table."""

    def save_and_read(content, name="table.csv", **options):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cs.read_table(file, **options)

    return save_and_read
