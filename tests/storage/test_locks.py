import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from turnsense.errors import InputError
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.locks import hold_lock, lock_output

HOLD_LOCK = """
import sys
from turnsense.storage.locks import lock_output
with lock_output(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
"""


def test_lock_excludes_other_process_until_it_is_killed(tmp_path):
    command = [sys.executable, "-c", HOLD_LOCK, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(InputError, match="Another run is writing"), lock_output(tmp_path / "out"):
            pass
        process.kill()
    with lock_output(tmp_path / "out"), write_file_atomically(tmp_path / "out"):
        pass
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_deleting_lock_file_on_release_preserves_mutual_exclusion(tmp_path):
    counter_path = tmp_path / "counter"
    counter_path.write_text("0")

    def increment_counter(_):
        with hold_lock(tmp_path / "lock", counter_path, blocking=True):
            counter_path.write_text(str(int(counter_path.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment_counter, range(200)))
    assert counter_path.read_text() == "200"
