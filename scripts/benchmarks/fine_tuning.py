"""SetFit beside the blend of words and embeddings, from the same encoder and the same texts.

Needs the extra `encoder`, and `pip install setfit`. Each SetFit model trains for minutes.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.embeddings import encoder_name
from benchmarks.encoder import samples
from benchmarks.measuring import corpus, print_table
from textnb import TextClassifier

SETS, SIZES = ("trec", "mr", "banking77"), (40, 200)
# Pairs drawn for each text, as in SetFit's paper. Its default, all pairs, takes quadratic time.
_ITERATIONS = 20


def _setfit(encoder: str, texts: list[str], labels: list[str]) -> Any:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(encoder)
    examples = Dataset.from_dict({"text": texts, "label": labels})
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        arguments = TrainingArguments(
            folder, num_iterations=_ITERATIONS, save_strategy="no", report_to="none"
        )
        Trainer(model, arguments, train_dataset=examples).train()
    return model


def _textnb(encoder: str, texts: list[str], labels: list[str]) -> Any:
    return TextClassifier(encoder=encoder).fit(texts, labels)


def run(data: Path, sets: Sequence[str] = SETS, sizes: Sequence[int] = SIZES) -> None:
    # Neither tool is charged for importing PyTorch.
    import setfit  # noqa: F401
    import torch

    torch.set_num_threads(1)

    def measured(train: Callable[..., Any], name: str, size: int) -> list[str]:
        (texts, labels), (asked, truth) = corpus(data, name), corpus(data, name, "test")
        rows, start = next(samples(labels, size)), time.process_time()
        model = train(encoder_name(name), [texts[r] for r in rows], [labels[r] for r in rows])
        taken = time.process_time() - start
        return [f"{100 * np.mean(np.asarray(model.predict(asked)) == truth):.1f}", f"{taken:.1f}"]

    print_table(
        "Accuracy in % on the first sample, and seconds of one core to train, encoding included",
        ["set", "labels", "textnb", "seconds", "SetFit", "seconds"],
        (
            [name, size, *measured(_textnb, name, size), *measured(_setfit, name, size)]
            for name in sets
            for size in sizes
        ),
    )
