"""Locks that the operating system lets go when their process ends, however it ends."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from seafind_ros.core.errors import OutputError

FOLDER_LOCK = ".seafind-folder.lock"


def try_lock(path: Path) -> BaseFileLock | None:
    """The lock, now held; or None if another holds it."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return None
    return lock


def lock_folder(folder: Path) -> BaseFileLock:
    """Become the only writer of a folder's results, until the lock is released."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = try_lock(folder / FOLDER_LOCK)
    if lock is None:
        raise OutputError(f"{folder} is in use by another seafind process: wait for it to end, or use another folder")
    return lock
