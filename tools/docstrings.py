"""A Griffe extension that gives the site each class's docstring as `help` shows it."""

import inspect

import griffe


class ImportedDocstrings(griffe.Extension):
    """Some docstrings are completed on import, which reading the source alone would miss."""

    def on_class_members(self, *, cls, agent, **_):
        shared = any("with_inherited_parameters" in str(each.value) for each in cls.decorators)
        if shared or "__doc__" in cls.members:
            cls.docstring = griffe.Docstring(
                inspect.getdoc(griffe.dynamic_import(cls.path)),
                lineno=cls.lineno,
                parent=cls,
                parser=agent.docstring_parser,
                parser_options=agent.docstring_options,
            )
