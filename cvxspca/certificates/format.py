"""The certificate and its file."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from cvxspca.base.arrays import Floats, frozen
from cvxspca.base.atomic import atomic_path
from cvxspca.base.errors import CertificateError
from cvxspca.certificates.deflation import Deflation
from cvxspca.certificates.proof import Arrays, Proof, read_floats
from cvxspca.covariance import Covariance
from cvxspca.problem import AnyProblem, PenalisedProblem, Problem

FORMAT, VERSION = "cvxspca-certificate", 1
MAX_BYTES = 2**32
_PROOF = "proof."


def fingerprint(covariance: Covariance) -> Floats:
    """Return S w with w_j = cos j: unlike a hash, it survives another machine's rounding."""
    return covariance.product(np.cos(np.arange(covariance.p)))


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """A proof that no feasible vector of a stated problem does better than `bound`.

    Attributes
    ----------
    problem : Problem or PenalisedProblem
        What the proof is about.
    kind : str
        The type of proof, which selects the checker.
    arrays : mapping of str to ndarray
        The proof itself.
    bound : float
        The claim. `verify` works it out again.
    fingerprint : ndarray
        Tells the matrix from others, for a clear message. No bound rests on it.
    deflation : Deflation or None
        The earlier components, and how they were taken out.

    Examples
    --------
    >>> import cvxspca as cs
    >>> cs.solve(cs.datasets.pitprops(), k=5).certificate
    <Certificate: 3.40616 bounds at most 5 of 13 variables>
    """

    problem: AnyProblem
    kind: str
    arrays: Arrays
    bound: float
    fingerprint: Floats
    deflation: Deflation | None = None

    @classmethod
    def of(
        cls,
        covariance: Covariance,
        problem: AnyProblem,
        proof: Proof,
        deflation: Deflation | None = None,
    ) -> Self:
        """State a solver's proof. `covariance` is the user's matrix, before any deflation."""
        arrays = {name: frozen(np.asarray(array)) for name, array in proof.arrays.items()}
        bound = deflation.bound(proof.bound) if deflation else proof.bound
        mark = frozen(fingerprint(covariance))
        return cls(problem, proof.kind, arrays, float(bound), mark, deflation)

    def __repr__(self) -> str:
        return f"<Certificate: {self.bound:.6g} bounds {self.describe()}>"

    def describe(self, names: tuple[str, ...] | None = None) -> str:
        """Say which problem the proof is about."""
        after = f"; {self.deflation}" if self.deflation else ""
        return self.problem.describe(names) + after

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an npz file under exactly this name, whole or not at all.

        Examples
        --------
        >>> import cvxspca as cs, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "proof.npz")
        ...     cs.solve(cs.datasets.pitprops(), k=5).certificate.save(file)
        ...     print(cs.Certificate.load(file).problem)
        at most 5 of 13 variables
        """
        header: dict[str, Any] = {"format": FORMAT, "version": VERSION, "kind": self.kind}
        header |= {"bound": self.bound, "problem": asdict(self.problem), "deflation": None}
        members: dict[str, Any] = {_PROOF + name: array for name, array in self.arrays.items()}
        if self.deflation:
            header["deflation"] = asdict(self.deflation)
            members["earlier"] = header["deflation"].pop("earlier")
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(
                file, header=json.dumps(header), fingerprint=self.fingerprint, **members
            )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. Nothing in it is run or unpickled.

        Raises
        ------
        CertificateError
            If the file is damaged, is no certificate, or unpacks to more than 4 GiB.
        """
        with open(path, "rb") as file:
            try:
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                    return cls._read(archive)
            except CertificateError:
                raise
            except _DAMAGE as error:
                raise CertificateError(
                    f"{os.fspath(path)} is damaged or is not a cvxspca certificate ({error})"
                ) from None

    @classmethod
    def _read(cls, archive: Any) -> Self:
        if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
            raise CertificateError("the certificate unpacks to more than the limit of 4 GiB")
        header = json.loads(str(archive["header"]))
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] != VERSION:
            raise CertificateError(
                f"the certificate has format version {header['version']!r}, "
                f"and this release of cvxspca reads version {VERSION}"
            )
        stated = header["problem"]
        problem = PenalisedProblem(**stated) if "penalty" in stated else Problem(**stated)
        deflation = None
        if header["deflation"] is not None:
            earlier = read_floats(archive, "earlier", None, problem.p)
            deflation = Deflation(earlier=earlier, **header["deflation"])
        arrays = {
            name.removeprefix(_PROOF): frozen(archive[name])
            for name in archive.files
            if name.startswith(_PROOF)
        }
        mark = frozen(read_floats(archive, "fingerprint", problem.p))
        return cls(problem, str(header["kind"]), arrays, float(header["bound"]), mark, deflation)


# What zipfile, NumPy and json raise on bytes that are not what they expect.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)
