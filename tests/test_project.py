"""The docs' examples print what they show."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
from interface import examples
from manual import agrees, outputs

from headstart.methods.transfer.pipeline import phases
from headstart.records import Tagged

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = json.loads((ROOT / "tests/released/examples.json").read_text())
# A page whose examples have not changed since is run as today's.
CHANGED = [page for page, blocks in RELEASED.items() if blocks not in examples(ROOT).values()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_docs_show(page, run, monkeypatch):
    for family in Tagged.__subclasses__():  # a page may define parts
        monkeypatch.setattr(family, "by_tag", family.by_tag.copy())
    monkeypatch.setattr(phases, "PRIOR_STEPS", phases.PRIOR_STEPS.copy())
    for output in outputs(text := page.read_text()):
        assert agrees(output.printed, output.shown), output.printed
    assert text.count("```text") == text.count("```\n\n```text"), "an output has no example"


@pytest.mark.parametrize(
    ("printed", "shown", "expected"),
    [
        ("a  0.51\nb", "a 0.50\nb", True),
        ("a\nb\nc\nd", "a\n...\nd", True),
        ("a\nb", "...\nb", True),
        ("a 0.53", "a 0.50", False),
        ("17 tasks", "18 tasks", False),
        ("a\nb", "a", False),
        ("a\nb", "b\n...", False),
        ("a", "", False),
    ],
)
def test_outputs_are_compared_to_their_last_digit(printed, shown, expected):
    assert agrees(printed, shown) == expected


@pytest.mark.parametrize("page", CHANGED)
def test_released_examples_still_run(page, run):
    namespace = {"__name__": "__main__"}
    for language, code in RELEASED[page]:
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
