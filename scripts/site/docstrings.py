"""Turns the docstrings into Markdown.

Griffe's own parser of the NumPy style would give every name in a line such as `degree, gamma` the
type and the default of the first, and would not see an example that has no heading.
"""

import re
from typing import Any

import griffe

HEADING = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)
PARAMETER = re.compile(r"^(\w+(?:, \w+)*)(?: : (.+))?\n {4}(?=\S)", re.MULTILINE)
EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def definition(parameter: re.Match[str]) -> str:
    names, kind = parameter.groups()
    return f"\n`{names}`{f' *{kind}*' if kind else ''}\n:   "


class ToMarkdown(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            text = PARAMETER.sub(definition, HEADING.sub(r"**\1**\n\n", obj.docstring.value))
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", text)
