"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same file name, which replaces `path` on success."""
    target = Path(path).resolve()
    with TemporaryDirectory(dir=target.parent, prefix=".cvxspca-") as folder:
        scratch = Path(folder) / Path(path).name
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
