import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent


def normalised(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imports():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    groups = [extras[name] for name in extras.keys() - {"bench", "dev", "docs"}]
    declared = {normalised(each) for group in [project["dependencies"], *groups] for each in group}
    modules = {name.partition(".")[0] for name in imports()} - {*sys.stdlib_module_names}
    sources = packages_distributions()
    found = {normalised(sources.get(name, [name])[0]) for name in modules - {"headstart"}}
    assert found - declared == set()
