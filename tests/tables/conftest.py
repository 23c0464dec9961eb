import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def customers():
    """Make a table with every type of column, some gaps, and three copies of one column."""

    def make(rows, seed=0, text=True):
        random = np.random.default_rng(seed)
        codes = random.permutation(np.arange(rows) % 3)

        def noisy(words, faithful):
            is_faithful = random.random(rows) < faithful
            return np.array(words)[np.where(is_faithful, codes, random.integers(0, 3, rows))]

        plan = noisy(["free", "pro", "team"], 0.3)
        topics = noisy(["refund", "thanks", "upgrade"], 0.3)
        table = pd.DataFrame(
            {
                "plan": plan,
                "billed": plan,
                "tier": plan,
                "age": np.where(
                    random.random(rows) < 0.1, np.nan, random.normal(30 + 9 * codes, 8)
                ),
                "calls": random.poisson(0.5 + codes),
                "note": [f"{topic} for order {random.integers(50)} please" for topic in topics],
            }
        ).round(2)
        labels = np.array(["churn", "stay", "upsell"])[codes]
        return table if text else table.drop(columns="note"), labels

    return make
