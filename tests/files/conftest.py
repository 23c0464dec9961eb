import pytest

import textnb

TEXTS = ["win a free prize today", "lunch at noon?", "免费 extraordinary offer", "see you at lunch"]
LABELS = ["spam", "ham", "spam", "ham"]
COUNTS = [[2, 0, 1], [0, 3, 1], [1, 0, 4], [0, 2, 0]]
ROWS = [
    {"plan": plan, "age": age, "note": text}
    for plan, age, text in zip(
        ["pro", "free", "pro", "team"], [41.5, 23.0, 35.0, 29.5], TEXTS, strict=True
    )
]
MAILS = [f"From: a@example.com\nSubject: {text}\n\n{text}\n".encode() for text in TEXTS]
TYPES = {"plan": "category", "age": "number", "note": "text"}

# For each kind of model file: an untrained model, its inputs and their labels.
KINDS = {
    "text": (textnb.TextClassifier(), TEXTS, LABELS),
    "tags": (textnb.TextClassifier(), TEXTS, [["a"], ["b"], ["a", "c"], []]),
    "text-multinomial": (
        textnb.TextClassifier("multinomial", ngrams=3, binary=False),
        TEXTS,
        LABELS,
    ),
    "text-bernoulli": (textnb.TextClassifier("bernoulli", priors="balanced"), TEXTS, [1, 0, 1, 0]),
    "text-complement": (
        textnb.TextClassifier("complement", tokenizer=textnb.Tokenizer(r"\w+", ["a"])),
        TEXTS,
        LABELS,
    ),
    "table": (textnb.TableClassifier(types=TYPES), ROWS, LABELS),
    "table-plain": (textnb.TableClassifier("plain", types=TYPES), ROWS, LABELS),
    "mail": (textnb.MailFilter(), MAILS, LABELS),
    **{
        name.lower(): (getattr(textnb, f"{name}NB")(), COUNTS, LABELS)
        for name in ("Multinomial", "Bernoulli", "Complement", "Categorical", "Gaussian", "Poisson")
    },
}


@pytest.fixture(params=KINDS)
def kind(request):
    """A kind's name, a model trained afresh, and its inputs and labels."""
    model, inputs, labels = KINDS[request.param]
    return request.param, type(model)(**model.get_params()).fit(inputs, labels), inputs, labels
