"""The manual's links resolve, and the commands, options and functions that it names exist."""

import re
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

from turnsense.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Options of uv, curl, Ray and scripts/quickstart.py.
EXTERNAL_OPTIONS = {
    "--compile-bytecode",
    "--torch-backend",
    "--default-torch",
    "--head",
    "--disable-usage-stats",
}
# These pages also name the options of scripts in benchmarks/.
BENCHMARK_PAGE_NAMES = {"benchmarks.md", "timings.md", "papers.md"}


def format_page_id(page):
    return page.relative_to(ROOT).as_posix()


def load_commands():
    group = get_command(app)
    return {name: group.get_command(None, name) for name in group.list_commands(None)}


@pytest.mark.parametrize("page", PAGES, ids=format_page_id)
def test_links_resolve_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_readme_links_to_every_page():
    linked_paths = {ROOT / name for name in re.findall(r"\]\(([\w./-]+)", PAGES[0].read_text("utf-8"))}
    assert set(PAGES[1:]) - linked_paths == set()


def test_command_line_page_lists_every_command():
    listed_names = re.findall(r"`([a-z]+) [A-Z]", (ROOT / "docs/cli.md").read_text("utf-8"))
    assert set(load_commands()) - set(listed_names) == set()


def test_documented_options_exist():
    known_options = {"--help", *EXTERNAL_OPTIONS}
    for command in load_commands().values():
        for parameter in command.params:
            known_options.update(parameter.opts, parameter.secondary_opts)
    text = "".join(page.read_text("utf-8") for page in PAGES if page.name not in BENCHMARK_PAGE_NAMES)
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)) - known_options == set()


def test_documented_functions_exist():
    table = (ROOT / "docs/python.md").read_text("utf-8").partition("## Other functions")[2]
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|", table, re.MULTILINE)
    assert rows
    for module_cell, call_cell in rows:
        modules = [import_module(f"turnsense.{name}") for name in re.findall(r"`([\w.]+)`", module_cell)]
        for name in re.findall(r"`(\w+)\(", call_cell):
            assert any(hasattr(module, name) for module in modules), name
