import pytest

from turnsense import Dialogue, Turn
from turnsense.batch import get_default_process_count
from turnsense.batch.tagging import list_speaker_roles


@pytest.mark.parametrize(
    ("cpu_count", "uses_threads", "expected"), [(1, False, 1), (2, False, 2), (2, True, 1), (4, True, 4)]
)
def test_processes_are_used_where_threads_cannot_fill_the_cores(
    monkeypatch, cpu_count, uses_threads, expected
):
    monkeypatch.setenv("TURNSENSE_CORES", str(cpu_count))
    assert get_default_process_count(uses_threads=uses_threads) == expected


def test_speaker_keeps_the_role_of_the_last_turn_with_speech():
    turns = [Turn("Hi", "Sam", speaker_role="user"), Turn("[noise]", "Sam")]
    assert list_speaker_roles(Dialogue(turns)) == [("Sam", "user")]
