import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from textnb.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def here(tmp_path, monkeypatch, corpora_dir):
    """A working folder that holds the starter sets."""
    for path in corpora_dir.glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(here, capsys, monkeypatch):
    """Run a command in this process. One string is split at its spaces."""

    def call(command, *more, stdin=b""):
        Path(".stdin").write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with open(".stdin", "rb") as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(stream))
            patch.setattr(os, "environ", os.environ.copy())
            status = main([*command.split(), *map(str, more)])
        return Run(status, *capsys.readouterr())

    return call


@pytest.fixture
def start(here):
    """Start a command as a process of its own, with buffered output as users have it."""
    started = []

    def call(command, env=None, **streams):
        inherited = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        arguments = [sys.executable, "-m", "textnb", *command.split()]
        started.append(subprocess.Popen(arguments, env=inherited | (env or {}), **pipes | streams))
        return started[-1]

    yield call
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def spam(run):
    assert run("train spam.csv -o spam.nb").status == 0


@pytest.fixture
def people(run):
    rows = [f"{20 + n % 40},{'pro' if n % 3 else 'free'},{'ab'[n % 40 > 19]}" for n in range(120)]
    Path("people.csv").write_text("\n".join(["age,plan,group", *rows]) + "\n")
    assert run("train people.csv --table --label group -o people.nb").status == 0


@pytest.fixture
def tags(run):
    rows = ['late and overpriced,"delivery,price"', "came late,delivery", "so overpriced,price"]
    Path("tags.csv").write_text("\n".join(["text,label", *rows * 4, "lovely crust,food"]) + "\n")
    assert run("train tags.csv --split-labels , -o tags.nb").status == 0
