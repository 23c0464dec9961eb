import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real corpora."""
    folder = os.environ.get("TEXTNB_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set TEXTNB_DATA to the folder of real corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def corpora_dir():
    return Path(__file__).parent.parent / "corpora"
