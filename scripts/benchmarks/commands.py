"""The commands, each in a fresh process, beside the library and a pandas + scikit-learn script."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import textnb
from benchmarks import peers
from benchmarks.measuring import (
    TEXTNB,
    best,
    command,
    corpus,
    met,
    print_table,
    print_targets,
    seconds,
)

SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

data, model, *output = sys.argv[1:]
is_csv = data.endswith(".csv")
frame = pd.read_csv(data) if is_csv else pd.read_json(data, lines=True)
if output:
    frame["predicted_label"] = pickle.load(open(model, "rb")).predict(frame["text"])
    frame.to_csv(*output) if is_csv else frame.to_json(*output, lines=True, orient="records")
else:
    pipeline = make_pipeline(CountVectorizer(ngram_range=(1, 2), binary=True), MultinomialNB())
    pickle.dump(pipeline.fit(frame["text"], frame["label"]), open(model, "wb"))
"""
ONE_LINE_SCRIPT = (
    "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).predict([input()])[0])"
)


def _write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="news", index=False)
        # openpyxl would save a text that starts with "=" as a formula.
        for cell in writer.sheets["news"]["A"]:
            cell.data_type = "s"


# How pandas writes and reads each format.
FORMATS = {
    "csv": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    "csv.gz": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    "tsv": (lambda frame, path: frame.to_csv(path, index=False, sep="\t"), pd.read_table),
    "jsonl": (
        lambda frame, path: frame.to_json(path, lines=True, orient="records"),
        lambda path: pd.read_json(path, lines=True),
    ),
    "json": (lambda frame, path: frame.to_json(path, orient="records"), pd.read_json),
    "parquet": (lambda frame, path: frame.to_parquet(path), pd.read_parquet),
    "xlsx": (_write_xlsx, pd.read_excel),
}


def reviews(data: Path, megabytes: int) -> pd.DataFrame:
    """Return all the imdb reviews, repeated as far as it takes to make that much text."""
    parts = (corpus(data, "imdb", part) for part in ("train", "test"))
    once = pd.concat([pd.DataFrame({"text": x, "label": y}, dtype=object) for x, y in parts])
    frame = pd.concat([once] * (megabytes // 60 + 1), ignore_index=True)
    return frame[frame["text"].map(len).cumsum() <= megabytes * 1e6]


def _bulk_rows(data: Path, folder: Path) -> Iterator[list[object]]:
    frame = reviews(data, 100)
    texts, labels = frame["text"].tolist(), frame["label"].tolist()
    model = textnb.TextClassifier()
    library = best(model.fit, texts, labels, budget=6), best(model.classify_many, texts, budget=4)
    for suffix in "csv", "jsonl":
        source, output = folder / f"reviews.{suffix}", folder / f"labelled.{suffix}"
        FORMATS[suffix][0](frame, source)
        ours = (
            best(command, *TEXTNB, "train", source, "-o", folder / "m.nb", budget=6),
            best(command, *TEXTNB, "predict", folder / "m.nb", source, "-o", output, budget=4),
        )
        script = sys.executable, "-c", SCRIPT, source, folder / "m.pickle"
        theirs = seconds(command, *script), seconds(command, *script, output)
        for verb, a, b, c in zip(("train", "predict"), ours, library, theirs, strict=True):
            yield [
                verb,
                suffix,
                f"{a:.2f}",
                f"{b:.2f}",
                f"{a / b:.1f}",
                f"{c:.1f}",
                f"{c / a:.1f}",
                met(a <= 2 * b and c >= 5 * a),
            ]


def _format_rows(data: Path, folder: Path) -> Iterator[list[object]]:
    texts, labels = corpus(data, "ag_news")
    frame = pd.DataFrame({"text": texts * 4, "label": labels * 4})
    for suffix, (write, read) in FORMATS.items():
        write(frame, path := folder / f"news.{suffix}")
        ours = best(lambda path: textnb.read(path).texts_and_labels(), path)
        theirs = best(lambda path, read: read(path)["text"].tolist(), path, read)
        yield [suffix, f"{ours:.3f}", f"{theirs:.3f}"]


def _feature_rows(data: Path, folder: Path) -> Iterator[list[object]]:
    """Each way starts from files. The peer is a pipeline of binary bigrams, in memory."""
    texts, labels = corpus(data, "banking77")
    pool, test = corpus(data, "clinc150")[0], corpus(data, "banking77", "test")
    names = "train.csv", "pool.csv", "test.csv", "a.nb", "b.nb"
    train, unlabelled, asked, first, second = (folder / name for name in names)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(train, index=False)
    pd.DataFrame({"text": pool}).to_csv(unlabelled, index=False)
    pd.DataFrame({"text": test[0], "label": test[1]}).to_csv(asked, index=False)
    textnb.TextClassifier().fit(texts, labels).save(first)
    textnb.TextClassifier("multinomial").fit(texts, labels).save(second)
    peer, out = peers.counted(ngrams=2, binary=True).fit(texts, labels), folder / "out.nb"

    def read(path: Path) -> tuple[list[str], list[str]]:
        return textnb.read(path).texts_and_labels()

    def with_threshold() -> None:
        model = textnb.load(first)
        model.set_params(threshold=model.threshold_for(0.95)).classify_many(read(asked)[0])

    def on_a_copy(words: list[object]) -> float:
        out.write_bytes(first.read_bytes())  # relabel changes its model.
        return seconds(command, *TEXTNB, *words)

    features = {
        "train with a pool": (
            lambda: textnb.TextClassifier().fit(*read(train), unlabelled=pool).save(out),
            ["train", train, "--unlabelled", unlabelled, "-o", out],
            None,
        ),
        "predict with a target accuracy": (
            with_threshold,
            ["predict", first, asked, "--target-accuracy", 0.95],
            lambda: peer.predict_proba(test[0]),
        ),
        "compare": (
            lambda: textnb.compare(textnb.load(first), textnb.load(second), *read(asked)),
            ["compare", first, second, asked],
            lambda: [peer.predict_proba(test[0]) for _ in range(2)],
        ),
        "relabel, against training again": (
            lambda: textnb.load(first).relabel({labels[0]: labels[1]}).save(out),
            ["relabel", out, f"{labels[0]}={labels[1]}"],
            lambda: peer.fit(texts, labels),
        ),
    }
    for name, (library, words, theirs) in features.items():
        times = best(library), min(on_a_copy(words) for _ in range(3)), theirs and best(theirs)
        yield [name, *(f"{taken:.3f}" if taken else "" for taken in times)]


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(
            "Seconds for 100 MB; the targets are twice the library's time, a fifth of the script's",
            [
                "command",
                "format",
                "textnb",
                "library",
                "times as long",
                "script",
                "times faster",
                "met",
            ],
            _bulk_rows(data, folder),
        )
        print_table(
            "Seconds to read 39,104 news items into lists",
            ["format", "textnb.read", "pandas"],
            _format_rows(data, folder),
        )
        print_table(
            "Seconds on banking77",
            ["feature", "library", "command", "scikit-learn NB"],
            _feature_rows(data, folder),
        )
        train = corpus(data, "imdb")
        textnb.TextClassifier().fit(*train).save(folder / "m.nb")
        peers.save(peers.counted().fit(*train), folder / "m.pickle")
        ours, theirs = (
            best(lambda words: command(*words, stdin=b"a fine film\n"), words, budget=8)
            for words in (
                [*TEXTNB, "predict", folder / "m.nb"],
                [sys.executable, "-c", ONE_LINE_SCRIPT, folder / "m.pickle"],
            )
        )
    print_table(
        "Seconds in a fresh process",
        ["textnb --help", "textnb predict, one line, imdb model", "a pickled unigram pipeline"],
        [[f"{figure:.3f}" for figure in (best(command, *TEXTNB, "--help"), ours, theirs)]],
    )
    print_targets([("one line, times faster than the pickle", theirs / ours, "at least", 4)])
