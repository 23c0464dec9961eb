"""The other tools, each set up as its users would for the job."""

import pickle
import tempfile
from pathlib import Path
from typing import Any, Self

import regex
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

_FASTTEXT_TOKEN = regex.compile(r"\p{Han}|[^\W\p{Han}]+|[^\w\s]")


def counted(model: Any = None, ngrams: int = 1, chinese: bool = False, **options: Any) -> Pipeline:
    options.setdefault("analyzer", "char" if chinese else "word")
    options.setdefault("ngram_range", (1, ngrams))
    return make_pipeline(CountVectorizer(**options), model or MultinomialNB())


def linear_svm(chinese: bool = False, model: Any = None) -> Pipeline:
    analyzer = "char" if chinese else "word"
    tfidf = TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2), sublinear_tf=True)
    return make_pipeline(tfidf, model or LinearSVC(random_state=0))


class FastText:
    """fastText with bigrams, 25 epochs, learning rate 1 and 50 dimensions.

    It splits on spaces only, so its texts go through `prepared` first, outside the clock.
    """

    @staticmethod
    def prepared(texts: list[str]) -> list[str]:
        return [" ".join(_FASTTEXT_TOKEN.findall(text.lower())) for text in texts]

    def fit(self, texts: list[str], labels: list[str]) -> Self:
        import fasttext

        self.classes = sorted(set(labels))
        numbers = {label: number for number, label in enumerate(self.classes)}
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(
                f"__label__{numbers[y]} {x}\n" for x, y in zip(texts, labels, strict=True)
            )
            file.flush()
            # With few threads, some runs stop with "Encountered NaN".
            self.model = fasttext.train_supervised(
                file.name, wordNgrams=2, epoch=25, lr=1.0, dim=50, thread=12, verbose=0
            )
        return self

    def predict(self, texts: list[str]) -> list[str]:
        marks = self.model.predict(texts)[0]
        return [self.classes[int(mark[0].removeprefix("__label__"))] for mark in marks]

    def save(self, path: Path) -> None:
        self.model.save_model(str(path))


def save(model: Any, path: Path) -> None:
    if hasattr(model, "save"):
        model.save(path)
    else:
        path.write_bytes(pickle.dumps(model))


def file_megabytes(model: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model"))
        return path.stat().st_size / 1e6
