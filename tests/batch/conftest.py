import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import turnsense
from turnsense.cli import app
from turnsense.dialogue import to_dict

TINY_MODEL_DIRECTORY = Path(__file__).parents[1] / "compatibility/fixtures/v1/models/rule-state"


@pytest.fixture(scope="package", autouse=True)
def dummy_aws_environment():
    """Set before Ray starts, so that its workers inherit it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        yield


@pytest.fixture(scope="package")
def s3_query_string(dummy_aws_environment):
    """The URI options of a mock S3 server on loopback, which has a bucket named `calls`."""
    from moto.server import ThreadedMotoServer
    from pyarrow.fs import FileSystem

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    query = f"?endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}&scheme=http&region=us-east-1"
    filesystem, bucket = FileSystem.from_uri(f"s3://calls{query}&allow_bucket_creation=true")
    filesystem.create_dir(bucket)
    yield query
    server.stop()


@pytest.fixture
def get_s3_uri(s3_query_string, tmp_path):
    """Return a function that maps a name to its URI in a directory of the current test."""
    return lambda name: f"s3://calls/{tmp_path.name}/{name}{s3_query_string}"


@pytest.fixture(scope="package")
def tiny_model():
    return turnsense.load(TINY_MODEL_DIRECTORY)


@pytest.fixture(scope="package")
def dialogues(sample):
    return sample[:12]


@pytest.fixture(scope="package")
def expected_output(tiny_model, dialogues):
    """The tagged `dialogues` after a round trip through JSON."""
    return [json.loads(json.dumps(to_dict(dialogue))) for dialogue in tiny_model.tag(dialogues)]


@pytest.fixture
def read_dicts():
    return lambda path: [to_dict(dialogue) for dialogue in turnsense.read(path)]


@pytest.fixture
def run_tag(dialogues, tmp_path, monkeypatch):
    """Return a function that runs `tag` with small shards, in a directory that has calls.jsonl.

    It runs in one process unless its arguments name workers.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("turnsense.cli.tagging.get_default_process_count", lambda **_: 1)
    turnsense.write(dialogues, "calls.jsonl")

    def run_command(*arguments, model=TINY_MODEL_DIRECTORY, exit_code=0, stdin=None):
        result = CliRunner().invoke(app, ["tag", str(model), *arguments, "--shard-turns", "20"], input=stdin)
        assert result.exit_code == exit_code, (result.stderr, result.exception)
        return result

    return run_command
