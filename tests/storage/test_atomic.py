import os
import stat
import subprocess
import sys

import pytest

from turnsense.errors import InputError
from turnsense.storage.atomic import (
    check_output_directory,
    finish_replacement,
    replace_owned_files,
    write_directory_atomically,
    write_file_atomically,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")


def list_owned_files(directory):
    if not (directory / "manifest").is_file():
        raise InputError(f"{directory} has no manifest.")
    return ["manifest", *(directory / "manifest").read_text().split()]


def install_files(directory, **contents):
    with replace_owned_files(directory, list_owned_files) as staging_directory:
        for name, content in {"manifest": " ".join(contents), **contents}.items():
            (staging_directory / name).write_text(content)


def read_tree(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def run_until_killed(code, path):
    """Run `code`, which calls `os._exit` and so skips all cleanup, as SIGKILL does."""
    prelude = "import os, sys, pathlib\nfrom turnsense.storage.atomic import *\npath = sys.argv[1]\n"
    assert subprocess.run([sys.executable, "-c", prelude + code, path]).returncode == 9


def test_interrupted_write_keeps_previous_file_and_no_temporary_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("previous")
    with pytest.raises(KeyboardInterrupt), write_file_atomically(path) as file:
        file.write(b"partial")
        raise KeyboardInterrupt
    assert read_tree(tmp_path) == {"out": "previous"}


def test_rerun_deletes_temporary_file_of_killed_writer(tmp_path):
    code = "with write_file_atomically(path) as file:\n file.write(b'secret'); file.flush(); os._exit(9)"
    run_until_killed(code, tmp_path / "out")
    assert "secret" in read_tree(tmp_path).values()
    with write_file_atomically(tmp_path / "out") as file:
        file.write(b"complete")
    assert read_tree(tmp_path) == {"out": "complete"}


def test_second_writer_of_file_is_refused_and_first_succeeds(tmp_path):
    with write_file_atomically(tmp_path / "out") as file:
        file.write(b"first")
        with pytest.raises(InputError, match="Another run"), write_file_atomically(tmp_path / "out"):
            pass
    assert read_tree(tmp_path) == {"out": "first"}


@posix_only
def test_file_mode_follows_umask_existing_file_or_private_flag(tmp_path):
    (tmp_path / "reference").touch()
    (tmp_path / "existing").touch(0o400)
    for name in ("new", "existing", "private"):
        with write_file_atomically(tmp_path / name, private=name == "private") as file:
            file.write(b"x")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert (modes["new"], modes["existing"], modes["private"]) == (modes["reference"], 0o400, 0o600)


@posix_only
def test_named_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    descriptor = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with write_file_atomically(tmp_path / "pipe") as file:
        file.write(b"content")
    assert os.read(descriptor, 20) == b"content"
    os.close(descriptor)


def test_directory_is_replaced_only_on_success(tmp_path):
    directory = tmp_path / "cache" / "a"
    with write_directory_atomically(directory) as temporary_directory:
        (temporary_directory / "first").touch()
    with pytest.raises(RuntimeError), write_directory_atomically(directory) as temporary_directory:
        (temporary_directory / "failed").touch()
        raise RuntimeError
    assert read_tree(tmp_path) == {"cache/a/first": ""}
    run_until_killed(
        "with write_directory_atomically(path) as d:\n (d / 'x').touch(); os._exit(9)", directory
    )
    with write_directory_atomically(directory) as temporary_directory:
        (temporary_directory / "second").touch()
    assert read_tree(tmp_path) == {"cache/a/second": ""}


def test_replacement_deletes_owned_files_and_keeps_other_entries(tmp_path):
    install_files(tmp_path, graph="old", obsolete="old")
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels" / "graph").write_text("user")
    (tmp_path / ".gitignore").write_text("user")
    install_files(tmp_path, graph="new")
    expected = {"manifest": "graph", "graph": "new", "labels/graph": "user", ".gitignore": "user"}
    assert read_tree(tmp_path) == expected


def test_replacement_ignores_listed_names_that_are_not_files_of_the_directory(tmp_path):
    (tmp_path / "model" / "labels").mkdir(parents=True)
    for name in ("outside", "model/labels/a"):
        (tmp_path / name).write_text("user")
    (tmp_path / "model" / "manifest").write_text("../outside labels labels/a")
    install_files(tmp_path / "model")
    assert read_tree(tmp_path) == {"outside": "user", "model/labels/a": "user", "model/manifest": ""}


def test_replacement_refuses_name_collision_and_changes_nothing(tmp_path):
    install_files(tmp_path, graph="old")
    (tmp_path / "weights").write_text("user")
    before = read_tree(tmp_path)
    with pytest.raises(InputError, match="would overwrite: weights"):
        install_files(tmp_path, graph="new", weights="new")
    assert read_tree(tmp_path) == before


def test_unrelated_directory_and_file_are_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("user")
    with pytest.raises(InputError, match="has no manifest"):
        check_output_directory(tmp_path, list_owned_files)
    with pytest.raises(InputError, match="has no manifest"):
        install_files(tmp_path, graph="new")
    with pytest.raises(InputError, match="is a file"):
        check_output_directory(tmp_path / "thesis.tex", list_owned_files)
    assert read_tree(tmp_path) == {"thesis.tex": "user"}


def test_failed_first_replacement_leaves_no_directory(tmp_path):
    with pytest.raises(RuntimeError), replace_owned_files(tmp_path / "model", list_owned_files):
        raise RuntimeError
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(("method", "call_count"), [("rename", 1), ("replace", 1), ("replace", 2)])
def test_killed_replacement_recovers_to_one_complete_version(tmp_path, method, call_count):
    install_files(tmp_path, graph="old", obsolete="old")
    old_version = read_tree(tmp_path)
    code = f"""
original, calls = pathlib.Path.{method}, []
def exit_at_call(*arguments):
    calls.append(arguments)
    return os._exit(9) if len(calls) == {call_count} else original(*arguments)
pathlib.Path.{method} = exit_at_call
with replace_owned_files(path, lambda directory: ["manifest", "graph", "obsolete"]) as staging:
    (staging / "manifest").write_text("graph")
    (staging / "graph").write_text("new")
"""
    run_until_killed(code, tmp_path)
    finish_replacement(tmp_path)
    visible = {name: content for name, content in read_tree(tmp_path).items() if not name.startswith(".")}
    assert visible == (old_version if method == "rename" else {"manifest": "graph", "graph": "new"})
    install_files(tmp_path, graph="next")
    assert {path.name for path in tmp_path.iterdir()} == {"graph", "manifest"}
