"""The promises of a Rust crate whose lib.rs exports them by name.

They are read from the source, because rustdoc's JSON needs a nightly compiler and changes with it.
So what a macro defines is not seen, and neither are `Send` and `Sync`, which have a test.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from rust_crate import Crate, children, field_text, is_public, path_of, text_of
from tree_sitter import Node


def promises(source: Path) -> Iterator[str]:
    crate = Crate(source)
    exported = {crate.resolve((name,)): name for name in crate.exports}
    for module, node, attributes in crate.items:
        if node.type != "impl_item":
            if name := exported.get((*module, field_text(node, "name"))):
                yield from _of_definition(name, node, attributes)
            continue
        if "#[doc(hidden)]" in attributes:
            continue
        kind, trait = field_text(node, "type"), field_text(node, "trait")
        paths = [crate.resolve(module + path_of(text)) for text in (kind, trait) if text]
        if any(path and path not in exported for path in paths):
            continue
        owner = exported.get(paths[0], kind)
        if not trait:
            yield from _of_members(owner, node)
        elif any(paths) or set(re.findall(r"\w+", trait)) & set(crate.exports):
            # As a derived one is written.
            trait = re.sub(r"^(\w+::)+", "", trait)
            yield f"{owner}: impl{field_text(node, 'type_parameters')} {trait} for {kind}"


def _of_definition(name: str, node: Node, attributes: list[str]) -> Iterator[str]:
    kind = node.type.removesuffix("_item")
    if kind not in ("struct", "enum", "trait"):
        yield f"{name}: {_declaration(node)}"
        return
    members = list(children(node.child_by_field_name("body")))
    # An addition to these would break a user's match, literal or implementation.
    fixed = []
    if kind == "trait":
        fixed = [member for member, _ in members if not member.child_by_field_name("body")]
    elif "#[non_exhaustive]" not in attributes:
        is_open = kind == "enum" or all(is_public(member) for member, _ in members)
        fixed = [member for member, _ in members if is_open]
    listed = f" {{ {', '.join(field_text(member, 'name') for member in fixed)} }}" if fixed else ""
    yield f"{name}: {kind}{field_text(node, 'type_parameters')}{field_text(node, 'bounds')}{listed}"
    for derived in re.findall(r"\w+(?=[,)])", "".join(a for a in attributes if "[derive(" in a)):
        yield f"{name}: impl {derived} for {name}"
    yield from _of_members(name, node)


def _of_members(owner: str, node: Node) -> Iterator[str]:
    for member, attributes in children(node.child_by_field_name("body")):
        if node.type in ("enum_item", "trait_item") or is_public(member):
            is_open = " and more" if "#[non_exhaustive]" in attributes else ""
            yield f"{owner}: {_declaration(member)}{is_open}"


def _declaration(node: Node) -> str:
    """An item as its users see it: with no body, and no names for a function's arguments."""
    if not node.type.startswith("function"):
        return text_of(node).removeprefix("pub ")
    parameters = [each for each, _ in children(node.child_by_field_name("parameters"))]
    types = ", ".join(
        field_text(each, "type") or text_of(each).removeprefix("mut ") for each in parameters
    )
    result = field_text(node, "return_type")
    parts = {child.type: text_of(child) for child in node.children if child.type != "block"}
    head = f"fn {field_text(node, 'name')}{field_text(node, 'type_parameters')}({types})"
    words = [parts.get("function_modifiers"), head, result and f"-> {result}"]
    return " ".join(filter(None, [*words, parts.get("where_clause")]))
