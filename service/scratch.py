"""One folder for all the temporary files of a service or a worker, which may hold users' data.

A killed process cannot remove its folder, so the next one that starts does. A lock on the folder,
which ends with its process, tells the abandoned from those in use.
"""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from multiprocessing import util
from pathlib import Path

_PREFIX = "tenfold-run-"
#: Beyond this length of a folder's path, that of the forkserver's socket in it would be too long.
_LONGEST_PATH = 70
#: At exit, multiprocessing removes its own folder at a priority of -100. Ours must outlast it.
_LAST = -101


def _lock(folder: Path) -> int | None:
    """A descriptor that holds the folder's lock, unless it is taken or the folder is not ours."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        with suppress(OSError):
            if os.fstat(descriptor).st_uid == os.geteuid():
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                folder.stat()  # whoever held the lock before may have removed it
                return descriptor
        os.close(descriptor)
    return None


def use_own_folder() -> None:
    """From now on, this process and those that it starts keep their temporary files together."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        if (descriptor := _lock(folder)) is not None:
            shutil.rmtree(folder, ignore_errors=True)
            os.close(descriptor)
    # Another process that is starting may take a new folder for an abandoned one.
    for _ in range(3):
        if _lock(own := Path(tempfile.mkdtemp(prefix=_PREFIX))) is not None:
            break
    if len(bytes(own)) > _LONGEST_PATH:
        util.get_temp_dir()
    os.environ["TMPDIR"] = tempfile.tempdir = str(own)
    util.Finalize(None, shutil.rmtree, (own, True), exitpriority=_LAST)
