"""These tests share one local Ray instance."""

import os
import signal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import turnsense
from turnsense import TurnsenseError
from turnsense.batch import Job, Workers, run
from turnsense.batch.cluster import read_on_ray
from turnsense.batch.ray_connection import start_local_ray
from turnsense.explore.index import Index
from turnsense.logs import logger


@pytest.fixture(scope="module")
def cluster(dummy_aws_environment):
    with start_local_ray(cpu_count=1) as context:
        yield context.address_info


def test_local_ray_listens_on_loopback_and_starts_no_dashboard(cluster):
    import psutil  # comes with Ray

    processes = psutil.Process().children(recursive=True)
    addresses = {
        connection.laddr.ip
        for process in processes
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not any(
        argument.endswith("dashboard.py") for process in processes for argument in process.cmdline()
    )


def test_ray_output_equals_single_process_output(cluster, run_tag):
    arguments = "calls.jsonl", "--redact", "--threshold", "0.9"
    run_tag(*arguments, "--out", "one.jsonl")
    run_tag(*arguments, "--out", "ray.jsonl", "--ray", "local")
    assert Path("ray.jsonl").read_bytes() == Path("one.jsonl").read_bytes()
    assert sorted(os.listdir()) == ["calls.jsonl", "one.jsonl", "ray.jsonl"]  # noqa: PTH208
    assert run_tag(*arguments, "--ray", "local").stdout_bytes == Path("one.jsonl").read_bytes()


def test_worker_warning_is_logged_once(cluster, tmp_path, caplog):
    job = Job(tmp_path, lambda directory: "Unclear: %s", logger.warning)
    assert list(run(job, "aab", Workers(ray="local"))) == [None] * 3
    assert [record.getMessage() for record in caplog.records if record.name == "turnsense"] == [
        "Unclear: a",
        "Unclear: b",
    ]


def test_ray_index_equals_single_process_index(cluster, tiny_model, dialogues, tmp_path):
    def build_index(name, workers):
        index = Index(tmp_path / name, create=True)
        index.add(dialogues, model=tiny_model, workers=workers)
        return [(dialogue, vectors.tolist()) for dialogue, vectors in index.dialogues()]

    ray_contents = build_index("ray", Workers(ray="local"))
    assert len(ray_contents) == len(dialogues)
    assert ray_contents == build_index("one", Workers())


def test_parquet_in_bucket_is_tagged_in_whole_dialogues_and_resumed(
    cluster, run_tag, get_s3_uri, dialogues, read_dicts, expected_output
):
    turnsense.write(dialogues, "calls.parquet")
    pq.write_table(pq.read_table("calls.parquet"), get_s3_uri("calls.parquet"), row_group_size=5)
    command = get_s3_uri("calls.parquet"), "--out", get_s3_uri("tagged"), "--to", "parquet", "--ray", "local"
    assert " in 1 shard" not in run_tag(*command).stderr
    assert read_dicts(get_s3_uri("tagged")) == expected_output
    assert "Tagged 0 turns" in run_tag(*command).stderr


def test_invalid_line_is_reported_and_absent_from_ray_logs(cluster, run_tag, read_dicts, expected_output):
    with Path("calls.jsonl").open("a") as file:
        file.write('{"turns": zebrafish}\n')
    command = Path("calls.jsonl").resolve().as_uri(), "--out", "tagged", "--ray", "local"
    assert (
        "line 13: This is not valid JSON (invalid character at 'zebra"
        in run_tag(*command, exit_code=1).stderr
    )
    assert "Skipped 1 bad item" in run_tag(*command, "--skip-bad").stderr
    assert read_dicts("tagged") == expected_output
    logs = b"".join(
        log.read_bytes() for log in Path(cluster["session_dir"], "logs").rglob("*.*") if log.is_file()
    )
    assert logs
    assert not any(text.encode() in logs for text in ("zebra", expected_output[0]["turns"][0]["text"]))


def test_shard_of_killed_worker_is_retried_with_model_copy(cluster, tmp_path, capsys):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights").write_text("w")
    kill_marker = tmp_path / "kill_marker"

    def load_weights(directory):
        assert not directory.is_relative_to(tmp_path)
        return (directory / "weights").read_text()

    def process_shard(weights, shard):
        if shard == "c" and not kill_marker.exists():
            kill_marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return weights + shard

    results = read_on_ray(Job(tmp_path / "model", load_weights, process_shard), ["abcde".__iter__], "local")
    assert sorted(results) == ["wa", "wb", "wc", "wd", "we"]
    assert kill_marker.exists()
    assert capsys.readouterr().out == ""


def test_shard_that_always_kills_its_worker_ends_the_run(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("turnsense.batch.cluster.MAX_RETRY_COUNT", 1)
    attempts_path = tmp_path / "attempts"

    def kill_worker(loaded, shard):
        with attempts_path.open("a") as file:
            file.write("x")
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(TurnsenseError, match="Ray could not finish"):
        list(run(Job(tmp_path, str, kill_worker), "a", Workers(ray="local")))
    assert attempts_path.read_text() == "xx"


def test_ray_client_address_is_refused(run_tag):
    assert (
        "one of the cluster's nodes"
        in run_tag("calls.jsonl", "--ray", "ray://127.0.0.1:1", exit_code=1).stderr
    )
