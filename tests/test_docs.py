"""The manual's examples run, its links lead somewhere, and it leaves nothing public out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import textnb
from textnb.cli.commands import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(read(p))], ids=lambda p: p.name)
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "corpora", tmp_path / "corpora")
    steps = [
        code if language == "python" else f"_run(['sh', '-ec', {code!r}], check=True)\n"
        for language, code in BLOCK.findall(read(page))
    ]
    script = "from subprocess import run as _run\n" + "".join(steps)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [*PAGES, ROOT / "corpora" / "README.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in read(PAGES[0])] == []


def test_every_public_name_is_documented():
    methods = [name for name in dir(textnb.TextClassifier()) if not name.startswith("_")]
    plumbing = {"get_params", "set_params", "stored", "from_stored", "trained_on"}
    plumbing.add("get_metadata_routing")
    manual = read(ROOT / "docs" / "api.md")
    assert [n for n in {*textnb.__all__, *methods} - plumbing if f"`{n}" not in manual] == []


def command_help(*words):
    line = [sys.executable, "-m", "textnb", *words, "--help"]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def test_every_command_and_option_is_documented():
    mail = re.findall(r"^  ([a-z]+)  ", command_help("mail"), re.MULTILINE)
    assert "check" in mail
    for words in [[name] for name in COMMANDS] + [["mail", name] for name in mail]:
        manual = read(ROOT / "docs" / ("mail.md" if words[1:] else "cli.md"))
        assert f"textnb {' '.join(words)}" in manual
        options = set(re.findall(r"--[a-z][a-z-]*[a-z]", command_help(*words))) - {"--help"}
        assert [option for option in options if option not in manual] == [], words
