import sys
import threading

import pytest

from support import Server

NO_CONFIG = pytest.mark.skipif(sys.version_info < (3, 11), reason="async LangGraph passes on no config")


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(params=["sync", pytest.param("async", marks=NO_CONFIG)])
def way(request):
    """Whether a panel posts to `handle` or to `ahandle`."""
    return request.param
