"""The reference is complete, and its examples give the output that they show."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from interface import MODULES, members

from headstart.core.estimator import FewShotEstimator

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
PAGES = "\n".join(page.read_text("utf-8") for page in (ROOT / "docs/reference").glob("*.md"))
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, MODULES)
    for name in module.__all__
}
METHODS = {
    method.__qualname__: method
    for kind in filter(inspect.isclass, PUBLIC.values())
    for name in members(kind)
    if inspect.isfunction(method := getattr(kind, name, None))
}
EXAMPLES = {
    test.name: test
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
    for name in [".".join(path.relative_to(SOURCE).with_suffix("").parts)]
    for test in doctest.DocTestFinder().find(import_module(name.removesuffix(".__init__")))
    if test.examples
}


def sections(value):
    """The text under each heading of the object's own docstring."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(value.__doc__ or ""), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described(section):
    """The names that have an indented description under them."""
    entries = re.findall(r"^(\S[^:\n]*?)(?: :.*)?\n +\S", section, re.M)
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_gives_its_output(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example, report = EXAMPLES[name], []
    example.globs = {"__name__": "__main__"}  # a reader has only what the example imports
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    with pd.option_context("display.width", 100, "display.max_columns", 20):
        failed = runner.run(example, out=report.append).failed
    assert not failed, "".join(report)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_name_is_on_a_page(name):
    assert re.search(rf"^::: {re.escape(name)}$", PAGES, re.M)


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_docstring_has_parameters_result_and_example(name):
    value = (PUBLIC | METHODS)[name]
    found = sections(value)
    assert ">>> " in found.get("Examples", "")
    assert "docs/" not in value.__doc__
    if inspect.isclass(value) and issubclass(value, Exception):
        return
    signature = inspect.signature(value)
    documented = described(found.get("Parameters", ""))
    if inspect.isclass(value) and not documented:  # a result, which users read and do not build
        assert described(found.get("Attributes", "")) >= {
            each for each in signature.parameters if not each.startswith("_")
        }
    else:
        assert documented == signature.parameters.keys() - {"self"}
    if not inspect.isclass(value) and signature.return_annotation not in (None, "None"):
        assert found.keys() & {"Returns", "Yields"}


def test_every_member_of_an_estimator_is_described_on_a_page():
    listed = set(re.findall(r"\w+", " ".join(re.findall(r" members: \[(.*?)\]", PAGES, re.S))))
    for kind in PUBLIC.values():
        if inspect.isclass(kind) and issubclass(kind, FewShotEstimator):
            for name in set(members(kind)) - inspect.signature(kind).parameters.keys():
                assert name in listed and getattr(kind, name).__doc__, f"{kind.__name__}.{name}"
