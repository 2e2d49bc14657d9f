"""The docs' examples run, and imports point one way."""

import ast
import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
from interface import examples

from headstart.encoding.schema import Encoder

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = examples(ROOT)
# A released page that has not changed runs once.
EXAMPLES |= {
    f"released-{name}": blocks
    for name, blocks in json.loads((ROOT / "tests/released/examples.json").read_text()).items()
    if blocks != EXAMPLES.get(name, [])[: len(blocks)]
}
LAYERS = [
    "cli",
    "experiments",
    "evaluation",
    "report",
    "cluster",
    "meetings",
    "datasets",
    "methods",
    "core",
    "storage",
    "inference",
    "encoding",
    "files",
    "records",
    "compute",
    "progress",
    "errors",
]


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_in_the_docs_run(page, run, monkeypatch):
    """A page's blocks share one namespace and one folder."""
    monkeypatch.setattr(Encoder, "by_tag", Encoder.by_tag.copy())  # a page may define an encoder
    namespace = {"__name__": "__main__"}
    for language, code in EXAMPLES[page]:
        if language == "python":
            exec(code, namespace)
        else:
            for command in re.findall(r"^\$ headstart (.*)", code, re.MULTILINE):
                run(*shlex.split(command, comments=True))


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example_scripts_run(script, run, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_links_between_pages():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_imports_point_down():
    package = ROOT / "src" / "headstart"
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("headstart."):
                imported = node.module.split(".")[1]
                assert LAYERS.index(imported) >= LAYERS.index(layer), f"{path}: {node.module}"
