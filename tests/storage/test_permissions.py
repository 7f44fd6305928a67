import os
import stat

import pytest

from turnsense.storage.permissions import create_private_directory


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_new_and_existing_directories_become_owner_only(tmp_path):
    (tmp_path / "existing").mkdir(0o755)
    for name in ("existing", "parent/new"):
        assert stat.S_IMODE(create_private_directory(tmp_path / name).stat().st_mode) == 0o700
