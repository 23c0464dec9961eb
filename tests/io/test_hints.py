"""Each hint that a reader gives is followed, as Python and as a command, to the right records."""

import json
import re
import shlex
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import NamedTuple

import pytest

import textnb.io
from textnb import read
from textnb.cli.commands import TEXTNB
from textnb.cli.data import open_examples
from textnb.cli.parser import ArgumentsError, parse
from textnb.io.batch import ReadError

TEXTS = [
    "came early and well packed",
    "the lid broke after two days",
    "friendly staff and a fair price",
    "nobody called me back",
    "works just as it should",
    "still waiting for my refund",
]
PAIRS = [(text, "neg" if n % 2 else "pos") for n, text in enumerate(TEXTS)]
TAGGED = [(text, ["late"] + ["broken"] * (label == "neg")) for text, label in PAIRS]
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]
CHINESE = [("今天天氣很好，我們去公園散步吧", "pos")] * 20 + [("價格是五€很便宜", "neg")]


def lines(pattern, pairs=PAIRS):
    return "".join(pattern.format(text=t, label=c, n=n) + "\n" for n, (t, c) in enumerate(pairs))


class Hint(NamedTuple):
    """The first file is read, with `given`. Each step is what the message then says to do."""

    files: dict
    steps: list
    """("name=value", "--name value") as the message has them; a value after " | " is the user's."""
    expected: list = PAIRS
    given: tuple = ("", "")


def path(name):
    return (f"paths={name!r}", name)


CSV = "text,label\n" + lines("{text},{label}")
BY_CLASS = {"1": "\n".join(TEXTS[::2]), "2": "\n".join(TEXTS[1::2])}
NUMBERED = [(text, "1" if label == "pos" else "2") for text, label in PAIRS]
TEXT_FILES = {f"{c}/{n}.txt": t for n, (t, c) in enumerate(PAIRS)}
CLASS_FILES = ("format='class-files'", "--format class-files")
SKIP = ("bad='skip'", "--skip-bad")
TABLE = ("table=True", "--table")
HINTS = {
    "one character": Hint({"a.txt": lines("{text}@{label}")}, [("delimiter='@'", "--delimiter @")]),
    "several characters": Hint(
        {"a.txt": lines("{n}_!_{label}_!_{text}")}, [("delimiter='_!_'", "--delimiter '_!_'")]
    ),
    "dashes under a header": Hint(
        {"a.csv": "text--label\n" + lines("{text}--{label}")},
        [("delimiter='--'", "--delimiter=--")],
    ),
    "aligned": Hint(
        {"a.data": lines("{n}   1.{n}  {label}")},
        [("delimiter='spaces'", "--delimiter spaces"), TABLE, ("label= | 3", "--label | 3")],
        [((str(n), f"1.{n}"), label) for n, (_, label) in enumerate(PAIRS)],
    ),
    "label first": Hint(
        {"a.txt": lines("{label} {text}")}, [("format='label-first'", "--format label-first")]
    ),
    "bare lines": Hint(
        {"a.txt": lines("{text}"), "y": lines("{label}")},
        [("label_file= | 'y'", "--label-file | y")],
    ),
    "one class": Hint({"pos.txt": BY_CLASS["1"]}, [CLASS_FILES], PAIRS[::2]),
    "numbered classes": Hint({"a.zip": BY_CLASS}, [CLASS_FILES], NUMBERED),
    "texts and labels": Hint(
        {"a.zip": {"x.txt": lines("{text}"), "labels.txt": lines("{label}")}},
        [
            (
                ("paths='a.zip/x.txt'", "label_file='a.zip/labels.txt'"),
                ("a.zip/x.txt", "--label-file a.zip/labels.txt"),
            )
        ],
    ),
    "bare splits": Hint(
        {"a.zip": {"test": CSV, "train": CSV}}, [("paths= | 'a.zip/test'", " | a.zip/test")]
    ),
    "several data files": Hint(
        {"a.zip": {"d/a.csv": CSV, "d/b.csv": CSV}},
        [("paths= | 'a.zip/d/b.csv'", " | a.zip/d/b.csv")],
    ),
    "data files as texts": Hint(
        {"a.zip": {name + ".json": text for name, text in TEXT_FILES.items()}},
        [("format='folder'", "--format folder")],
    ),
    "train and test folders": Hint(
        {"a.zip": {f"d/{s}/{n}": t for s in ("train", "test") for n, t in TEXT_FILES.items()}},
        [path("a.zip/d/train")],
    ),
    "several keys": Hint(
        {"a.json": json.dumps({"test": RECORDS[:1], "train": RECORDS})},
        [("json_key= | 'train'", "--json-key | train")],
    ),
    "a wrapper with a label": Hint(
        {"a.json": json.dumps({"label": "v1", "v": 1, "data": RECORDS})},
        [("json_key='data'", "--json-key data")],
    ),
    "an array a line": Hint(
        {"a.json": "\n".join(map(json.dumps, PAIRS))}, [("format='jsonl'", "--format jsonl")]
    ),
    "lines under another suffix": Hint(
        {"a.xml": lines("{text}"), "y": lines("{label}")},
        [("format='lines'", "--format lines"), ("label_file= | 'y'", "--label-file | y")],
    ),
    "encoding": Hint(
        {"a.csv": ("text,label\n" + lines("{text},{label}", CHINESE)).encode("cp950")},
        [("encoding= | 'cp950'", "--encoding | cp950")],
        CHINESE,
    ),
    "a bad record": Hint({"a.csv": CSV + "no label\n"}, [SKIP]),
    "a stray quote": Hint(
        {"a.csv": CSV + '"six inches,neg\n'},
        [("quotes=False", "--no-quotes")],
        [*PAIRS, ('"six inches', "neg")],
    ),
    "two texts": Hint(
        {"a.csv": "p,q,label\n" + lines("{text},other words {n},{label}")},
        [("text= | 'p'", "--text | p")],
    ),
    "unused prose": Hint(
        {"a.csv": "text,q,label\n" + lines("{text},other words {n},{label}")},
        [("text= | ['text', 'q']", "--text | text --text q")],
        [(f"{text}\nother words {n}", label) for n, (text, label) in enumerate(PAIRS)],
    ),
    "a header taken for data": Hint(
        {"a.csv": "1,2,9\n" + lines("{n},{n},{label}")},
        [("header=True", "--header")],
        [((str(n), str(n)), label) for n, (_, label) in enumerate(PAIRS)],
        ("table=True, label='9'", "--table --label 9"),
    ),
    "tag columns": Hint(
        {
            "a.csv": "text,late,broken\n"
            + lines("{text},1,{label}").replace("pos", "0").replace("neg", "1")
            + "ok,0,0\n"
        },
        [("label=['late', 'broken']", "--label late --label broken")],
        [*TAGGED, ("ok", [])],
    ),
    "joined labels": Hint(
        {"a.csv": "text,label\n" + lines("{text},{label}", [(t, ";".join(c)) for t, c in TAGGED])},
        [("split_labels=';'", "--split-labels ';'")],
        TAGGED,
    ),
    "a late list": Hint(
        {"a.txt": "__label__a one\n", "b.txt": "__label__a __label__b two\n"},
        [("multilabel=True", "--multi-label")],
        [("one", ["a"]), ("two", ["a", "b"])],
        ("paths=['a.txt', 'b.txt']", "a.txt b.txt"),
    ),
    "a doubtful comma": Hint(
        {"a.csv": "x;label\n$1,234;a\n$7;b\n"},
        [("decimal= | '.'", "--decimal | .")],
        [(("1234",), "a"), (("7",), "b")],
        TABLE,
    ),
}


def outcome(open_them):
    """Return the records, and the summary or the error."""
    try:
        examples = open_them()
        records = []
        for inputs, labels, _ in examples:
            rows = zip(*inputs.values(), strict=True) if isinstance(inputs, dict) else inputs
            records += zip(rows, labels, strict=True)
        return sorted(records), examples.summary(), examples.summary()
    except ReadError as error:
        return None, str(error), error.for_command_line()


def in_python(first, typed):
    options = {"paths": first}
    for text in typed:
        options |= eval(f"dict({text})")
    reading = {name: options.pop(name) for name in signature(read).parameters if name in options}
    return outcome(lambda: read(**reading).examples(**options))[:2]


def in_a_command(first, typed):
    arguments = ["-o", "m.nb", *shlex.split(" ".join(typed))]
    with suppress(ArgumentsError):  # It lacks DATA until a hint names a path.
        first = None if parse(TEXTNB, ["train", *arguments]).data else first
    args = parse(TEXTNB, ["train", *filter(None, [first]), *arguments])
    options = {"table": args.table, "multilabel": args.multi_label}
    return outcome(lambda: open_examples(args, args.data, **options))[::2]


@pytest.mark.parametrize(("side", "attempt"), list(enumerate([in_python, in_a_command])))
@pytest.mark.parametrize("name", HINTS)
def test_a_hint_leads_to_the_right_records(lay_out, name, side, attempt):
    hint = HINTS[name]
    lay_out(hint.files)
    first, typed = next(iter(hint.files)), [hint.given[side]]
    for step in hint.steps:
        records, message = attempt(first, typed)
        assert records != sorted(hint.expected)
        for words in [step[side]] if isinstance(step[side], str) else step[side]:
            assert words.partition(" | ")[0].removeprefix("paths=") in message
            typed.append(words.replace(" | ", " "))
    records, message = attempt(first, typed)
    assert records == sorted(hint.expected), message


def test_every_option_that_a_reader_names_is_followed_here():
    package = Path(textnb.io.__file__).parent
    files = [*package.glob("formats/*.py"), *package.glob("guess/*.py")]
    files += [package / f"{name}.py" for name in ("examples", "labels", "errors", "source")]
    code = "".join(file.read_text("utf-8") for file in files)
    named = set(re.findall(r'\b(?:option|setting|Option)\(\s*f?"(\w+)', code))
    named |= set(re.findall(r'setting\("format", "([\w-]+)"', code))
    followed = set(re.findall(r"[\w-]+", str([hint.steps for hint in HINTS.values()])))
    # A weight or a group is only ever named by the user, and its hint is the list of columns.
    assert named - followed == {"weight", "group"}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.yml", "nlu:\n- intent: praise\n", "is YAML.*CSV or JSON Lines"),
        ("a.json", '{"text": {"0": "a"}, "label": {"0": "b"}}', 'orient="records"'),
        ("a.json", '{"pos": ["a"], "neg": ["b"]}', "keys 'pos', 'neg'"),
        ("a.arff", "@attribute a numeric\n@data\n{0 1}\n", "line 3: sparse ARFF.*CSV"),
    ],
)
def test_a_shape_that_is_not_read_is_named(save, name, content, words):
    with pytest.raises(ReadError, match=words):
        read(save(content, name)).texts_and_labels()
