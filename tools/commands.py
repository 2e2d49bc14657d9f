"""A MkDocs hook that fills the page of commands from the parser, so that it says what help says."""

import re
from argparse import Action, ArgumentParser, _SubParsersAction
from collections.abc import Iterator

from headstart.cli.arguments import build_parser

MARKER = "<!-- commands -->"
# An option's help is plain text, in which Markdown would take these for its own marks.
_LITERAL = re.compile(r"(--[\w-]+|\S*[_*%]\S*?|tcp://\S+?)(?=[,;:]?(?:\s|$))")


def on_page_markdown(markdown: str, **_: object) -> str:
    if MARKER not in markdown:
        return markdown
    return markdown.replace(MARKER, "\n\n".join(_blocks(build_parser())))


def _blocks(parser: ArgumentParser) -> Iterator[str]:
    (commands,) = (each.choices for each in parser._actions if isinstance(each, _SubParsersAction))
    yield "\n".join(f"- [`{name}`](#{name}): {each.description}" for name, each in commands.items())
    first_use: dict[str, str] = {}
    for name, command in commands.items():
        yield f"## {name}"
        yield command.description
        yield f"`{_usage(command)}`"
        yield re.sub(r"(?m)^ +", "", command.epilog)
        positionals, options, *groups = command._action_groups
        yield _list(command, positionals._group_actions + options._group_actions)
        for group in groups:
            title = f"**{group.title[0].upper()}{group.title[1:]}.**"
            listed = _list(command, group._group_actions)
            if (first := first_use.setdefault(listed, name)) == name:
                yield f"{title} {group.description or ''}\n\n{listed}"
            else:
                flags = ", ".join(f"`{each.option_strings[0]}`" for each in group._group_actions)
                yield f"{title} {flags}: as for [`{first}`](#{first})."


def _usage(command: ArgumentParser) -> str:
    """Only what must be given, since the list below it has the rest."""
    needed = [each for each in command._actions if each.required or not each.option_strings]
    words = [f"{' '.join(each.option_strings[:1])} {_values(command, each)}" for each in needed]
    return " ".join([command.prog, *map(str.strip, words), "[options]"])


def _list(command: ArgumentParser, actions: list[Action]) -> str:
    """A list, because a table's two columns do not fit a phone."""
    items = []
    for action in actions:
        if action.dest != "help":
            name = f"{', '.join(action.option_strings)} {_values(command, action)}".strip()
            summary = _LITERAL.sub(r"`\1`", command._get_formatter()._expand_help(action))
            items.append(f"- `{name}`: {summary}")
    return "\n".join(items)


def _values(command: ArgumentParser, action: Action) -> str:
    if action.nargs == 0:
        return ""
    return command._get_formatter()._format_args(action, action.dest.upper())
