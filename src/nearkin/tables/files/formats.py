"""Opening a file of any format, which is known by its first bytes and not by its name."""

import gzip
import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np

from nearkin.tables import limits
from nearkin.tables.files.delimited import read_delimited
from nearkin.tables.files.footer import without_footer
from nearkin.tables.files.header import Expected
from nearkin.tables.files.json_rows import read_json
from nearkin.tables.files.parquet import read_parquet
from nearkin.tables.pool import require_pool
from nearkin.tables.table import Table

_GZIP, _PARQUET, _ZIP, _XLS = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[?\s*\{\s*"[^"\n]*"\s*:|\[\s*\[\s*[-"\dntfN])')
_UNPACK, _CONVERT = "Unpack it, or pack it with gzip.", "Save it as CSV, Parquet or a plain xlsx file."
_NOT_READ = {
    rb"BZh[1-9]1AY": ("packed with bz2", _UNPACK),
    rb"\xfd7zXZ": ("packed with xz", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("packed with zstd", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": ("an archive", "Unpack it."),
    rb"ARROW1|FEA1": ("a Feather (Arrow) file", _CONVERT),
    rb"\x93NUMPY": ("a NumPy file", _CONVERT),
    rb"\x89HDF": ("an HDF5 file", _CONVERT),
    rb"\x80[\x02-\x05]": ("a pickle", _CONVERT),
    rb"SQLite format 3\0": ("an SQLite database", _CONVERT),
    rb"%PDF-": ("a PDF document", _CONVERT),
    rb"(?:#.*\n|[-+0-9]+ [0-9]+:\S+\s)*[-+.,0-9]+(?: +qid:[0-9]+)?(?: +[0-9]+:[-+.0-9eE]+){2,}\s": (
        "a LIBSVM file",
        _CONVERT,
    ),
}
_BLOCK = 1 << 20


def read_file(
    file: IO[bytes], name: str, expected: Expected, encoding: str | None, *, whole: bool
) -> Iterator[tuple[Table, float | None]]:
    """A file's batches, each with the share of the file that has been read. `whole` says that all will be held."""
    with ExitStack() as stack:
        start, file = _peek(file)
        packed = start.startswith(_GZIP)
        if packed and whole and not _size(file):  # so that it can be measured before it is held
            file = stack.enter_context(_copy_on_disk(file, name))
        size = _size(file)
        origin = file.tell() if size else 0
        start, stream = _peek(gzip.GzipFile(fileobj=file)) if packed else (start, file)
        _refuse_other_formats(start, name)
        if _JSON.match(start):
            require_pool(name)
            yield read_json(b"".join(_blocks(stream, name)), name), 1.0
            return
        if start.startswith((_PARQUET, _ZIP, _XLS)):
            if packed or not size:  # these are read from their end, which a stream does not allow
                stream = stack.enter_context(_copy_on_disk(stream, name))
            require_pool(name)
            if start.startswith(_PARQUET):
                yield from read_parquet(stream, name, whole=whole)
            else:
                yield _read_workbook(stream, name, expected, is_zip=start.startswith(_ZIP)), 1.0
            return
        lines = 0
        if whole and size:  # a hopeless file is refused before it takes all the memory
            lines = _count_lines(stream, name)
            file.seek(origin)
            stream = _peek(gzip.GzipFile(fileobj=file))[1] if packed else file
        for batch in without_footer(read_delimited(stream, name, expected, encoding), expected.categories):
            limits.check_shape(name, lines - 1, batch.cells.width)
            yield batch, file.tell() / size if size else None


def _refuse_other_formats(start: bytes, name: str) -> None:
    for signature, (what, advice) in _NOT_READ.items():
        if re.match(signature, start):
            raise ValueError(f"{name} is {what}, which nearkin does not read. {advice}")


def _read_workbook(file: IO[bytes], name: str, expected: Expected, *, is_zip: bool) -> Table:
    from nearkin.tables.files.other_workbooks import read_other_workbook
    from nearkin.tables.files.xlsx.reader import read_xlsx

    return read_xlsx(file, name, expected) if is_zip else read_other_workbook(file, name, expected)


def _size(file: IO[bytes]) -> int:
    """The size of a file on disk, or 0 for a pipe."""
    try:
        return os.fstat(file.fileno()).st_size if file.seekable() else 0
    except io.UnsupportedOperation:
        return 0


def _peek(stream: Any) -> tuple[bytes, IO[bytes]]:
    """A stream's first bytes, and a stream that still has them."""
    buffered = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
    return buffered.peek(1024), buffered


@contextmanager
def _copy_on_disk(stream: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        copy.writelines(_blocks(stream, name))
        copy.seek(0)
        yield copy


def _count_lines(stream: IO[bytes], name: str) -> int:
    lines = 0
    for block in _blocks(stream, name):
        lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        limits.check(name, lines - 1, limits.MAX_ROWS, "rows")
    return lines


def _blocks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    size = 0
    while block := stream.read(_BLOCK):
        size += len(block)
        limits.check(name, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
        yield block
