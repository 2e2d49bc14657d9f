"""A command's help and its part of the reference both name every option."""

import runpy
from pathlib import Path

import pytest
from interface import command_line

from headstart.cli.arguments import build_parser

HOOK = runpy.run_path(str(Path(__file__).parents[2] / "tools/commands.py"))
PAGE = HOOK["on_page_markdown"](HOOK["MARKER"])


@pytest.mark.parametrize(("title", "options"), command_line().items(), ids=command_line())
def test_every_option_is_in_the_help_and_on_the_page(title, options, capsys):
    name = title.removeprefix("$ ")
    with pytest.raises(SystemExit, match="0"):
        build_parser().parse_args([name, "--help"])
    printed = capsys.readouterr().out
    section = PAGE.split(f"\n## {name}\n")[1].split("\n## ")[0]
    for flag in {each.split()[0] for each in options if each.startswith("--")} - {"--help"}:
        assert flag in printed and flag in section
