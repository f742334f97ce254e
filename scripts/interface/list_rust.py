"""The promises of a Rust crate whose lib.rs exports them by name.

They are read from the source, because rustdoc's JSON needs a nightly compiler and changes with it.
So what a macro defines is not seen, and neither are `Send` and `Sync`, which have a test.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_rust.language()))

#: A module's or an item's path from the crate's root.
Place = tuple[str, ...]


def promises(source: Path) -> Iterator[str]:
    crate = _Crate(source)
    exported = {crate.resolve((name,)): name for name in crate.exports}
    for module, node, attributes in crate.items:
        if node.type != "impl_item":
            if name := exported.get((*module, _field(node, "name"))):
                yield from _of_definition(name, node, attributes)
            continue
        kind, trait = _field(node, "type"), _field(node, "trait")
        places = [crate.resolve(module + _path(text)) for text in (kind, trait) if text]
        if any(place and place not in exported for place in places):
            continue
        owner = exported.get(places[0], kind)
        if not trait:
            yield from _of_members(owner, node)
        elif any(places) or set(re.findall(r"\w+", trait)) & set(crate.exports):
            # As a derived one is written.
            trait = re.sub(r"^(\w+::)+", "", trait)
            yield f"{owner}: impl{_field(node, 'type_parameters')} {trait} for {kind}"


class _Crate:
    def __init__(self, source: Path) -> None:
        self.items: list[tuple[Place, Node, list[str]]] = []
        self.exports: list[str] = []
        self._defined: set[Place] = set()
        self._imports: dict[Place, Place] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("lib", "mod") else parts
            if "tests" not in module:
                self._read(module, PARSER.parse(file.read_bytes()).root_node)

    def resolve(self, place: Place) -> Place | None:
        """Where a path leads through any imports, unless that is outside the crate."""
        at: Place | None = ()
        for name in place:
            if at is None:
                break
            if name in ("crate", "self", "super"):
                at = {"crate": (), "self": at, "super": at[:-1]}[name]
            elif (*at, name) in self._defined:
                at = (*at, name)
            else:
                target = self._imports.get((*at, name))
                at = self.resolve(target) if target and target != (*at, name) else None
        return at

    def _read(self, module: Place, root: Node) -> None:
        for node, attributes in _children(root):
            is_export = not module and _is_public(node)
            if node.type == "use_declaration":
                for path, name in _imported(node.child_by_field_name("argument")):
                    self._imports[(*module, name)] = (*module, *path)
                    self.exports += [name] * is_export
            else:
                self.items.append((module, node, attributes))
                if name := _field(node, "name"):
                    self._defined.add((*module, name))
                    self.exports += [name] * (is_export and "#[doc(hidden)]" not in attributes)


def _imported(node: Node, prefix: Place = ()) -> Iterator[tuple[Place, str]]:
    """Each path in a `use`, and the name that it gets."""
    if node.type == "use_list":
        for part in node.named_children:
            yield from _imported(part, prefix)
    elif node.type == "scoped_use_list":
        prefix += _path(_field(node, "path"))
        yield from _imported(node.child_by_field_name("list"), prefix)
    elif node.type == "use_as_clause":
        yield prefix + _path(_field(node, "path")), _field(node, "alias")
    else:
        path = prefix if _text(node) == "self" else prefix + _path(_text(node))
        yield path, path[-1]


def _of_definition(name: str, node: Node, attributes: list[str]) -> Iterator[str]:
    kind = node.type.removesuffix("_item")
    if kind not in ("struct", "enum", "trait"):
        yield f"{name}: {_declaration(node)}"
        return
    members = list(_children(node.child_by_field_name("body")))
    # An addition to these would break a user's match, literal or implementation.
    fixed = []
    if kind == "trait":
        fixed = [member for member, _ in members if not member.child_by_field_name("body")]
    elif "#[non_exhaustive]" not in attributes:
        is_open = kind == "enum" or all(_is_public(member) for member, _ in members)
        fixed = [member for member, _ in members if is_open]
    listed = f" {{ {', '.join(_field(member, 'name') for member in fixed)} }}" if fixed else ""
    yield f"{name}: {kind}{_field(node, 'type_parameters')}{_field(node, 'bounds')}{listed}"
    for derived in re.findall(r"\w+(?=[,)])", "".join(a for a in attributes if "[derive(" in a)):
        yield f"{name}: impl {derived} for {name}"
    yield from _of_members(name, node)


def _of_members(owner: str, node: Node) -> Iterator[str]:
    for member, attributes in _children(node.child_by_field_name("body")):
        if node.type in ("enum_item", "trait_item") or _is_public(member):
            is_open = " and more" if "#[non_exhaustive]" in attributes else ""
            yield f"{owner}: {_declaration(member)}{is_open}"


def _declaration(node: Node) -> str:
    """An item as its users see it: with no body, and no names for a function's arguments."""
    if not node.type.startswith("function"):
        return _text(node).removeprefix("pub ")
    parameters = [each for each, _ in _children(node.child_by_field_name("parameters"))]
    types = ", ".join(
        _field(each, "type") or _text(each).removeprefix("mut ") for each in parameters
    )
    result = _field(node, "return_type")
    parts = {child.type: _text(child) for child in node.children if child.type != "block"}
    head = f"fn {_field(node, 'name')}{_field(node, 'type_parameters')}({types})"
    words = [parts.get("function_modifiers"), head, result and f"-> {result}"]
    return " ".join(filter(None, [*words, parts.get("where_clause")]))


def _children(node: Node | None) -> Iterator[tuple[Node, list[str]]]:
    """The items in a file or between brackets, with their attributes, less those for tests."""
    attributes = []
    for child in node.named_children if node else []:
        if child.type == "attribute_item":
            attributes.append(_text(child))
        elif not child.type.endswith("comment"):
            if "#[cfg(test)]" not in attributes:
                yield child, attributes
            attributes = []


def _is_public(node: Node) -> bool:
    return re.match(rb"pub($|\s)", node.text) is not None


def _path(text: str) -> Place:
    return tuple(text.partition("<")[0].lstrip("&").split("::"))


def _field(node: Node, name: str) -> str:
    child = node.child_by_field_name(name)
    return _text(child) if child else ""


def _text(node: Node) -> str:
    """Its source on one line, however it was wrapped."""
    text = " ".join(re.sub(r"//.*", "", node.text.decode()).split())
    return re.sub(r"(?<=[(<]) |,(?= })|,? (?=[)>])", "", text)
