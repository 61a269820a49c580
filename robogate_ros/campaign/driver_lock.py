"""The lock that lets only one process drive a campaign's trials."""

import errno
import fcntl
import os
from contextlib import suppress
from pathlib import Path

from robogate_ros.domain.errors import Refused

LOCK_FILE_NAME = "campaign.lock"
_UNSUPPORTED_ERRNOS = (errno.EBADF, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


class DriverLock:
    """Locks the directory itself, so that deleting a file in it admits no second driver.

    It also locks a file, which it never writes, because a network file system locks no directory.

    Args:
        directory: The campaign's directory.

    Raises:
        Refused: Another driver holds the lock.
        OSError: Neither can be locked.
    """

    def __init__(self, directory: Path) -> None:
        self._descriptors: list[int] = []
        try:
            is_locked = self._lock_path(directory, os.O_RDONLY)
            try:
                self._lock_path(directory / LOCK_FILE_NAME, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)
            except OSError as error:
                if isinstance(error, BlockingIOError) or not is_locked:
                    raise
        except BaseException as error:
            self.release_lock()
            if not isinstance(error, BlockingIOError):
                raise
            raise Refused(
                f"another process is writing trials to {directory}; stop it, or choose another "
                "directory. The lock ends with that process, and deleting a file does not end it"
            ) from None

    def release_lock(self) -> None:
        """Release the lock, even if a forked worker still has its descriptors."""
        while self._descriptors:
            descriptor = self._descriptors.pop()
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    def _lock_path(self, path: Path, flags: int) -> bool:
        """Return False if `path` is a directory that its file system cannot lock."""
        self._descriptors.append(descriptor := os.open(path, flags, 0o666))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in _UNSUPPORTED_ERRNOS and path.is_dir():
                return False
            raise
        return True
