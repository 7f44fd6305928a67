"""Owner-only permissions for the files with transcripts that turnsense creates for itself."""

import stat
from contextlib import suppress
from pathlib import Path

from turnsense.storage.paths import PathLike, translate_write_errors

PRIVATE_DIRECTORY_MODE = 0o700


def create_private_directory(path: PathLike) -> Path:
    """Create the directory `path` with access for its owner only, or restrict it if it exists.

    Missing parents follow the umask.
    """
    directory = Path(path)
    with translate_write_errors(path):
        directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    restrict_to_owner(directory)
    return directory


def restrict_to_owner(path: Path) -> None:
    """Clear the group and other permission bits of `path`, if its file system and its owner allow that."""
    with suppress(OSError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~(stat.S_IRWXG | stat.S_IRWXO))
