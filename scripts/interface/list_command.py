"""The command line's promises, as its help gives them."""

import re
import subprocess
import sys
from collections.abc import Iterator

#: An argument's or option's first line. Its description is indented further.
ENTRY = re.compile(r"^(?=  [-<\[]| {6}--)", re.MULTILINE)
OPTION = re.compile(r" *(?P<names>-\w(?:, --[\w-]+)?|--[\w-]+)(?P<value> \[?<\w+>\]?(?:\.\.\.)?)?")


def promises(command: str = "mercer") -> Iterator[str]:
    call = [sys.executable, "-m", *command.split(), "--help"]
    text = subprocess.run(call, capture_output=True, encoding="utf-8", check=True).stdout
    # The usage has all that is required, so requiring more changes it.
    yield re.search(r"^Usage: (.+)", text, re.MULTILINE)[1].replace(" [OPTIONS]", "")
    for entry in ENTRY.split(text)[1:]:
        name = entry.split()[0]
        if option := OPTION.match(entry):
            names = option["names"].split(", ")
            name, value = names[-1], re.sub(r"\w+", "value", option["value"] or "")
            names += _noted("alias(?:es)?", entry)
            yield from (f"{command} {each}{value}" for each in names)
        choices = _noted("possible values", entry) + re.findall(r"^ +- ([\w-]+)", entry, re.M)
        yield from (f"{command} {name} takes {choice}" for choice in choices)
        # A default of several words is a description for people.
        for default in re.findall(r"\[default:\s+([^\s\]]+)\]", entry):
            yield f"{command} {name} defaults to {default}"
    subcommands = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (?!help )(\w\S*)", subcommands, re.MULTILINE):
        yield from promises(f"{command} {name}")


def _noted(label: str, entry: str) -> list[str]:
    """The items of a note such as `[possible values: a, b]`."""
    note = re.search(rf"\[{label}: ([^\]]+)\]", " ".join(entry.split()))
    return note[1].split(", ") if note else []
