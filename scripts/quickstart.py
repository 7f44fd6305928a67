"""Set up turnsense in .venv, then run the demo or the tests. Needs only Python 3.11 or newer."""

import argparse
import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
DEMO_MODEL = "build/sample-model"
TORCH = "2.13.0"


def run_python(*arguments):
    print("+ python", *arguments, file=sys.stderr, flush=True)
    subprocess.run([PYTHON, *arguments], cwd=ROOT, check=True)


def try_python(*arguments):
    return subprocess.run([PYTHON, *arguments], cwd=ROOT, capture_output=True).returncode == 0


def install_cpu_torch():
    """On Linux, pip's default torch is a CUDA build of several GB. Elsewhere it is the CPU build."""
    if sys.platform != "linux" or try_python("-m", "pip", "show", "torch"):
        return
    print("Installing the CPU build of torch.", file=sys.stderr, flush=True)
    # A mirror or a directory of wheels that pip is set up to use comes first.
    if try_python("-m", "pip", "install", f"torch=={TORCH}+cpu"):
        return
    # uv knows where the makers of torch publish the CPU build.
    run_python("-m", "pip", "install", "--quiet", "uv")
    try:
        run_python(
            "-m", "uv", "pip", "install", "--python", PYTHON, "--torch-backend", "cpu", f"torch=={TORCH}"
        )
    except subprocess.CalledProcessError:
        sys.exit(
            "The CPU build of torch could not be installed. Run this again with --default-torch "
            "to use pip's default build, which also works without a GPU but takes several GB."
        )


def install_project(extra, default_torch):
    stamp_path = ENVIRONMENT / f"installed-{extra}"
    project_digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp_path.exists() and stamp_path.read_text() == project_digest:
        return
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, symlinks=os.name != "nt", with_pip=True)
    elif not try_python("-m", "pip", "--version"):
        run_python("-m", "ensurepip")
    if not default_torch:
        install_cpu_torch()
    run_python("-m", "pip", "install", "--quiet", "--editable", f".[{extra}]")
    stamp_path.write_text(project_digest)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "job",
        choices=["demo", "test", "install"],
        help="demo trains on the sample and tags a conversation; install only sets up, with the dev tools",
    )
    parser.add_argument("--default-torch", action="store_true", help="take pip's default build of torch")
    options = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"turnsense needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        sys.exit(
            f"Training needs torch {TORCH}, which has no build for an Intel Mac. On Apple silicon, use an "
            "arm64 Python. Otherwise train on another machine and copy the model: see docs/install.md."
        )
    install_project("train" if options.job == "demo" else "dev", options.default_torch)
    if options.job == "demo":
        run_python("-m", "turnsense", "train", "examples/sample.jsonl", "--out", DEMO_MODEL)
        run_python("-m", "turnsense", "tag", DEMO_MODEL, "examples/conversation.txt", "--table")
    elif options.job == "test":
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers already fill the cores
        run_python("-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
