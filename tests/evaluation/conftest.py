import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_texts():
    """Return a maker of texts whose words lean towards their class; `signal` says how far."""

    def make(documents, classes=3, seed=0, signal=0.2):
        rng = np.random.default_rng(seed)
        places = rng.permutation(np.arange(documents) % classes)
        own = rng.random((documents, 10)) < signal
        owners = np.where(own, places[:, None], rng.integers(classes, size=own.shape))
        words = owners * 30 + rng.integers(30, size=own.shape)
        return [" ".join(f"w{n}" for n in row) for row in words], [f"c{n}" for n in places]

    return make


@pytest.fixture(scope="session")
def make_tagged():
    def make(documents, seed=0):
        rng = np.random.default_rng(seed)
        chances = {"price": 0.5, "delivery": 0.4, "taste": 0.3, "rare": 0.05}
        tags = [[t for t, p in chances.items() if rng.random() < p] for _ in range(documents)]
        topics = (rng.choice([*own, *own, *own, *chances], 8) for own in tags)
        return [" ".join(f"{t}{rng.integers(20)}" for t in row) for row in topics], tags

    return make
