"""The examples of the README and the reference pages run as written. A fixture replaces training."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import turnsense
from turnsense.cli import app

ROOT = Path(__file__).parents[1]


@pytest.fixture
def clone(sample_model_path, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(sample_model_path, tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(turnsense, "train", lambda data, out, **options: turnsense.load(out))


def read_code_blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md"])
def test_documented_commands_succeed(clone, page):
    commands = re.findall(r"^turnsense (.*)", read_code_blocks(page, "sh"), re.MULTILINE)
    assert commands
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
        assert result.exit_code == 0, result.output


def test_readme_example_prints_documented_output(clone, capsys):
    code = read_code_blocks("README.md", "python")
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_python_page_examples_run(clone, capsys):
    exec(read_code_blocks("docs/python.md", "python"), {})
    assert "send_money {'payee': 'Nadia', 'amount': '85'}" in capsys.readouterr().out
