import csv

import pytest

from textnb.text.settings import MODELS


@pytest.fixture(params=MODELS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def topics(corpora_dir):
    with open(corpora_dir / "topics.csv", encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return [row["text"] for row in rows], [row["label"] for row in rows]
