"""The wheel, installed outside the checkout, runs the first lines of the docs."""

import ast
import graphlib
import importlib.util
import os
import re
import subprocess
import sys
from importlib import metadata

import pytest

from support import REPOSITORY

SOURCE = REPOSITORY / "python" / "src"
PAGES = ["README.md", "docs/langgraph.md"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=REPOSITORY / "python", check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", folder / "site"]
    subprocess.run([*install, *folder.glob("*.whl")], check=True, capture_output=True)
    return folder / "site"


def imports_in(file):
    """Each module that a file names, also for type checkers or inside a function."""
    package = file.relative_to(SOURCE).parent.parts
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield importlib.util.resolve_name("." * node.level + (node.module or ""), ".".join(package))


def test_it_is_typed_and_declares_just_what_it_imports(installed):
    (distribution,) = metadata.distributions(path=[str(installed)])
    declared = {re.match(r"[\w-]+", requirement).group() for requirement in distribution.requires}
    modules = {name for file in SOURCE.rglob("*.py") for name in imports_in(file)}
    # Two distributions share the namespace `langgraph`.
    imported = {re.match(r"langgraph\.checkpoint|\w+", name).group() for name in modules}
    assert declared == {re.sub("[._]", "-", name) for name in imported - sys.stdlib_module_names - {"chatfold"}}
    assert (installed / "chatfold" / "py.typed").exists()


def test_its_imports_run_one_way_and_the_agents_part_knows_no_framework():
    imports = {
        ".".join(file.relative_to(SOURCE).with_suffix("").parts): set(imports_in(file)) for file in SOURCE.rglob("*.py")
    }
    graphlib.TopologicalSorter(imports).prepare()  # It raises on a circle.
    of_agent = {name for module, names in imports.items() if "._agent." in module for name in names}
    assert [name for name in of_agent if re.search("lang(chain|graph)", name)] == []


def test_it_needs_no_framework_until_the_saver_is_named(installed):
    (distribution,) = metadata.distributions(path=[str(installed)])
    assert [one for one in distribution.requires if "lang" in one and "extra ==" not in one] == []
    code = """
import sys
sys.modules.update(dict.fromkeys(["langchain_core", "langgraph", "ormsgpack", "pydantic"]))
import chatfold
chatfold.Chatfold("http://127.0.0.1:1", "token", format="ag-ui")
print("made")
chatfold.ChatfoldSaver
"""
    environment = os.environ | {"PYTHONPATH": str(installed)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False)
    assert done.stdout == "made\n"
    assert done.stderr.endswith("ChatfoldSaver needs LangGraph; install chatfold[langgraph]\n")


def test_it_uses_no_private_name_of_langgraphs():
    private = r"__pregel|_DeltaSnapshot|from lang\w+[\w.]*(\._| import _)"
    assert [file.name for file in SOURCE.rglob("*.py") if re.search(private, file.read_text())] == []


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
