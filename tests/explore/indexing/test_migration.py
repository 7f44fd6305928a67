import json
import os
import stat

import pytest
from filelock import FileLock

from turnsense import TurnsenseError
from turnsense.explore.hits import Filters
from turnsense.explore.index import Index
from turnsense.explore.store.vectors import VectorStore


def assert_migrated(index):
    assert [hit.dialogue for hit in index.search('"to Zoltan"')] == ["call-5"]
    for filters in (
        Filters(labels={"reason": ["pay bill"]}),
        Filters(intent=["check_balance"], labels={"sentiment": ["neutral"]}),
    ):
        assert {hit.dialogue for hit in index.search("money", filters=filters)} == {"call-1"}
    assert index.list_filter_values().labels["resolved"] == ["yes"]


def test_first_search_migrates_format_1_index(copy_fixture):
    index = Index(copy_fixture("index/calls"))
    assert_migrated(index)
    assert json.loads((index.path / "index.json").read_text()) == {"format": 2}
    assert os.name != "posix" or stat.S_IMODE(index.path.stat().st_mode) == 0o700


def test_interrupted_migration_is_repeated(copy_fixture, monkeypatch):
    def raise_interrupt(self):
        raise KeyboardInterrupt

    path = copy_fixture("index/calls")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(VectorStore, "optimise", raise_interrupt)
        Index(path).search("money")
    assert_migrated(Index(path))


def test_index_that_cannot_be_migrated_is_searched_by_meaning(copy_fixture):
    index = Index(copy_fixture("index/calls"))
    with FileLock(index.path / "lock"):
        assert index.search("send money to Priya")[0].dialogue == "call-1"
        with pytest.raises(TurnsenseError, match=r"upgrade of the index.*Another run"):
            index.search('"Priya"')


def test_deleting_from_migrated_index_purges_words(copy_fixture):
    index = Index(copy_fixture("index/calls"))
    index.delete("call-5")
    assert b"zoltan" not in (index.path / "data/turns.sqlite").read_bytes().lower()
