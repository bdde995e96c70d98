import pytest

from support import Server


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running
