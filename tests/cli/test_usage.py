import re
import shlex
from pathlib import Path

import pytest

import textnb
from textnb.cli.commands import COMMANDS, TEXTNB
from textnb.cli.console import Exit
from textnb.cli.parser import parse
from textnb.io.formats import FORMATS
from textnb.tables.classifier import MODELS as TABLE_MODELS
from textnb.tables.inference import TYPES
from textnb.text.settings import MODELS

MANUAL = (Path(__file__).parents[2] / "docs/cli.md").read_text("utf-8")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(run, name):
    examples = re.findall(rf"^  textnb ({name} [^<\n]*)", run(name, "--help").out, re.MULTILINE)
    assert {parse(TEXTNB, shlex.split(example)).command for example in examples} == {name}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_command_and_option(name):
    assert f"textnb {name} " in MANUAL
    for flag in set(re.findall(r"--[a-z-]+", TEXTNB.command_parser(name).format_help())):
        assert re.search(rf"{flag}\b", MANUAL), flag


def test_the_manual_has_every_exit_status():
    assert re.findall(r"^\| (\d+) \|", MANUAL, re.MULTILINE) == [f"{code:d}" for code in Exit]


def test_help_lists_the_choices_that_the_library_has(run):
    words = set(re.findall(r"\w[\w-]*", run("train --help").out))
    assert words >= {*FORMATS, *MODELS, *TABLE_MODELS, *TYPES}


def test_version_and_overview(run):
    assert run("--version") == (0, f"textnb {textnb.__version__}\n", "")
    assert all(f"\n  {name} " in run("--help").out for name in [*COMMANDS, "mail"])
    assert run("").status == 2


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("trian spam.csv", 2, "'trian' is not a command"),
        ("train spam.csv", 2, "-o/--output"),
        ("train spam.csv -o m.nb --threshold 90", 2, "from 0 to 1"),
        ("train spam.csv -o m.nb --priors spam", 2, "spam=0.1,ham=0.9"),
        ("train spam.csv -o m.nb --type a=text", 2, "add --table"),
        ("train spam.csv -o m.nb --table --ngrams 1", 2, "--ngrams is for models of text"),
        ("train spam.csv -o -", 2, "file name"),
        ("train spam.csv -o nowhere/m.nb", 1, "no folder nowhere"),
        ("train spam.csv -o .", 1, "is a folder"),
        ("train spam.csv -o models/", 1, "is a folder"),
        ("train missing.csv -o m.nb", 1, "missing.csv: No such file"),
        ("train spam.csv -o m.nb --text body", 1, "one of 'text', 'label'"),
        ("train spam.csv -o m.nb --model forest", 1, "multinomial"),
        ("train spam.csv -o m.nb --pattern (", 1, "not a regular expression"),
        ("train hiring.csv -o m.nb", 1, "--table"),
        ("predict spam.csv spam.csv", 1, "not a textnb model"),
        ("learn m.nb spam.csv", 1, "m.nb: No such file"),
        ("crossval spam.csv --folds 1", 1, "2 or more"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(run, command, status, words):
    before = {*Path().iterdir(), Path(".stdin")}
    result = run(command, "-q")
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert words in result.err
    assert set(Path().iterdir()) == before


def test_priors_may_name_labels_with_signs():
    args = parse(TEXTNB, ["predict", "m.nb", "--priors", "<=50K=0.7, >50K=.3,a,b=1"])
    assert args.priors == {"<=50K": 0.7, ">50K": 0.3, "a,b": 1}


@pytest.mark.parametrize(
    "options", ["-o b.nb", "--encoding a --encoding b", "--header --no-header", "--table --table"]
)
def test_a_repeated_option_is_an_error(run, options):
    result = run(f"train spam.csv -o a.nb {options}")
    assert (result.status, "more than once" in result.err) == (2, True)


def test_columns_of_tags_are_trained_on_and_remembered(run):
    Path("a.csv").write_text("text,late,broken\n" + "came late,1,0\ncracked lid,0,1\n" * 4)
    trained = run("train a.csv -o a.nb --label late --label broken --json").json()
    assert sorted(trained["classes"]) == ["broken", "late"]
    assert run("eval a.nb a.csv").status == 0
    assert run("predict a.nb", stdin="cracked lid\n").out.startswith("broken\t")
