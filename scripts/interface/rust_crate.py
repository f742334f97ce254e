"""The items and imports of a Rust crate, read from its source."""

import re
from collections.abc import Iterator
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_rust.language()))

#: A module's or an item's path from the crate's root.
ItemPath = tuple[str, ...]


class Crate:
    """A crate's items and imports, without those that are only for tests."""

    def __init__(self, source: Path) -> None:
        self.items: list[tuple[ItemPath, Node, list[str]]] = []
        self.exports: list[str] = []
        self.modules: set[ItemPath] = set()
        self._defined: set[ItemPath] = set()
        self._imports: dict[ItemPath, ItemPath] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("lib", "mod") else parts
            if "tests" not in module:
                self._read(module, PARSER.parse(file.read_bytes()).root_node)

    def resolve(self, path: ItemPath) -> ItemPath | None:
        """Where a path leads through any imports, unless that is outside the crate."""
        at: ItemPath | None = ()
        for name in path:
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

    def dependencies(self) -> set[tuple[ItemPath, ItemPath]]:
        """Each module, paired with each module that defines something that it names."""
        named = {(name[:-1], target) for name, target in self._imports.items()}
        for module, node, _ in self.items:
            text = re.sub(r"pub\(in [\w:]+\)", "", text_of(node))
            paths = re.findall(r"\b(?:crate|super)(?:::\w+)+", text)
            named |= {(module, module + path_of(path)) for path in paths}
        pairs = {(module, self._defining_module(path)) for module, path in named}
        return {(module, other) for module, other in pairs if other not in (None, module)}

    def _defining_module(self, path: ItemPath) -> ItemPath | None:
        """The module that defines an item, given the path of the item or of one of its members."""
        if found := self.resolve(path):
            return found if found in self.modules else found[:-1]
        owner = self.resolve(path[:-1])
        if owner is None or (owner in self.modules and path[-1] != "*"):
            return None
        return owner if owner in self.modules else owner[:-1]

    def _read(self, module: ItemPath, root: Node) -> None:
        self.modules.add(module)
        for node, attributes in children(root):
            is_export = not module and is_public(node)
            if node.type == "use_declaration":
                for path, name in _imported(node.child_by_field_name("argument")):
                    self._imports[(*module, name)] = (*module, *path)
                    self.exports += [name] * is_export
            else:
                self.items.append((module, node, attributes))
                if name := field_text(node, "name"):
                    self._defined.add((*module, name))
                    self.exports += [name] * (is_export and "#[doc(hidden)]" not in attributes)


def _imported(node: Node, prefix: ItemPath = ()) -> Iterator[tuple[ItemPath, str]]:
    """Each path in a `use`, and the name that it gets."""
    if node.type == "use_list":
        for part in node.named_children:
            yield from _imported(part, prefix)
    elif node.type == "scoped_use_list":
        prefix += path_of(field_text(node, "path"))
        yield from _imported(node.child_by_field_name("list"), prefix)
    elif node.type == "use_as_clause":
        yield prefix + path_of(field_text(node, "path")), field_text(node, "alias")
    else:
        path = prefix if text_of(node) == "self" else prefix + path_of(text_of(node))
        yield path, path[-1]


def children(node: Node | None) -> Iterator[tuple[Node, list[str]]]:
    """The items in a file or between brackets, with their attributes, less those for tests."""
    attributes = []
    for child in node.named_children if node else []:
        if child.type == "attribute_item":
            attributes.append(text_of(child))
        elif not child.type.endswith("comment"):
            if "#[cfg(test)]" not in attributes:
                yield child, attributes
            attributes = []


def is_public(node: Node) -> bool:
    return re.match(rb"pub($|\s)", node.text) is not None


def path_of(text: str) -> ItemPath:
    return tuple(text.partition("<")[0].lstrip("&").split("::"))


def field_text(node: Node, name: str) -> str:
    child = node.child_by_field_name(name)
    return text_of(child) if child else ""


def text_of(node: Node) -> str:
    """Its source on one line, however it was wrapped."""
    text = " ".join(re.sub(r"//.*", "", node.text.decode()).split())
    return re.sub(r"(?<=[(<]) |,(?= })|,? (?=[)>])", "", text)
