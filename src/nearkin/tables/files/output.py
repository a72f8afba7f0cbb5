"""Output files of any kind: they appear whole or not at all, and never over an input."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

Destination = str | os.PathLike[str]


@contextmanager
def atomic_write(path: Destination) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only when the block ends without an error.

    Until then an earlier file is untouched. On Linux the new one has no name either, so not even a kill leaves part
    of it behind. A device or a pipe, such as /dev/stdout, is written directly. A failure to write is an OSError.

    The new file has the earlier one's mode and, where the system allows, its group.
    """
    target = Path(path).expanduser()
    if (target.exists() and not target.is_file()) or target.parent.as_posix() in ("/dev", "/dev/fd"):
        with target.open("ab") as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".nearkin-{os.urandom(8).hex()}.tmp")
    try:
        with _open_draft(draft, target.stat().st_mode & 0o777 if target.exists() else 0o666) as file:
            if sys.platform != "win32":
                with suppress(OSError):  # there may be no earlier file, and only a member of a group may give it one
                    os.fchown(file.fileno(), -1, target.stat().st_gid)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if not draft.exists():
                _name_draft(file, draft)
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if os.fspath(draft) in map(str, (error.filename, error.filename2)):  # a name that the user has never seen
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _open_draft(draft: Path, mode: int) -> IO[bytes]:
    """A new file that, from its first byte, is no more readable than `mode`."""
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):  # not every file system has nameless files
            return os.fdopen(os.open(draft.parent, os.O_TMPFILE | os.O_RDWR, mode), "w+b")
    return open(draft, "x+b", opener=partial(os.open, mode=mode))


def _name_draft(file: IO[bytes], draft: Path) -> None:
    descriptors = os.open("/proc/self/fd", os.O_RDONLY)
    try:
        os.link(str(file.fileno()), draft, src_dir_fd=descriptors, follow_symlinks=True)
    finally:
        os.close(descriptors)


def check_output(path: Destination | None, inputs: Iterable[Any]) -> None:
    """Refuse, before any work, an output `path` that cannot be written or is one of `inputs` by any name or link."""
    if path is None or os.fspath(path) == "-":
        return
    target = Path(path).expanduser()
    if target.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {target.parent}")
    for source in inputs:
        if isinstance(source, str | os.PathLike) and target.is_file() and _is_same_file(source, target):
            raise ValueError(f"{path} is an input, and is never overwritten. Choose another name for the output.")


def _is_same_file(source: Destination, target: Path) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if os.fspath(source) == "-" else Path(source).expanduser().stat()
    except OSError:
        return False
    return os.path.samestat(status, target.stat())
