"""The wheel, installed outside the checkout, runs the first lines of the docs."""

import os
import re
import subprocess
import sys
from importlib import metadata

import pytest

from support import REPOSITORY

PAGES = ["README.md", "docs/langgraph.md"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=REPOSITORY / "python", check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", folder / "site"]
    subprocess.run([*install, *folder.glob("*.whl")], check=True, capture_output=True)
    return folder / "site"


def test_it_is_typed_and_depends_on_langgraph_and_httpx_alone(installed):
    (distribution,) = metadata.distributions(path=[str(installed)])
    names = [re.match(r"[\w-]+", requirement).group() for requirement in distribution.requires]
    assert names == ["httpx", "langchain-core", "langgraph-checkpoint", "langgraph"]
    assert (installed / "chatfold" / "py.typed").exists()


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_first_python_runs(server, installed, page):
    code = re.search(r"```python\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL).group(1)
    before = server.request("GET", "?per_page=1")
    check = f"import chatfold; assert chatfold.__file__.startswith({str(installed)!r})"
    subprocess.run(
        [sys.executable, "-c", code.replace("http://127.0.0.1:8080", server.url) + check],
        cwd=installed.parent,
        env=os.environ | {"PYTHONPATH": str(installed), "CHATFOLD_TOKEN": server.token},
        check=True,
    )
    (newest,) = server.request("GET", "?per_page=1")
    assert [newest] != before
    assert newest["last_message"]["message_type"] == "agent"
