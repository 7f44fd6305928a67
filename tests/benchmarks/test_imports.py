import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
# mypy skips the benchmarks, so resolve each of their imports from turnsense, also those inside functions.
SCRIPT = """
import ast, importlib, pathlib
for path in sorted(pathlib.Path().rglob("*.py")):
    if path.parts[0] != "rasa_bot":  # which runs in Rasa's environment
        importlib.import_module(".".join(path.with_suffix("").parts))
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("turnsense"):
            exec(ast.unparse(node), {})
"""


def test_every_benchmark_imports():
    result = subprocess.run(
        [sys.executable, "-B", "-c", SCRIPT], cwd=BENCHMARKS, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
