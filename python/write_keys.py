"""Prints `docs/keys.md` from the JSON Schema of the cluster file. `.ci/generate` runs it.

A key's meaning is its doc comment. If that ends in a sentence that begins "By default", that
is its default; otherwise the default is the value that the types give it.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

HEAD = """<!-- .ci/generate writes this page from the Rust types' doc comments. Edit those. -->

# Keys of the cluster file

[The cluster file](cluster-file.md) has the syntax, the presets and overrides. Where two defaults
are given, the first is Ethernet's and the second InfiniBand's; a preset may replace either. A value
out of range is refused with its range."""
# The longest section, whose keys are listed without their `fabrics.NAME.`.
FABRICS = "fabrics"


def toml(value: object) -> str:
    """A default as the file would have it."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {toml(entry)}" for key, entry in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value).removesuffix(".0")


def prose(schema: Schema) -> str:
    """Its description, on one line."""
    return " ".join(schema.get("description", "").split())


class Page:
    """Lists each table and each set of words in full once, where it first occurs."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        self.listed: set[tuple[str, ...]] = set()

    def is_new(self, names: list[str]) -> bool:
        """Whether no earlier key had these keys or words."""
        new = tuple(names) not in self.listed
        self.listed.add(tuple(names))
        return new

    def forms(self, schema: Schema) -> Iterator[Schema]:
        """The schema, and all that it refers to, may be, or is a list or a map of."""
        yield schema
        inner = [*schema.get("allOf", []), *schema.get("anyOf", [])]
        inner += [schema.get("items"), schema.get("additionalProperties")]
        if "$ref" in schema:
            inner.append(self.root["definitions"][schema["$ref"].rpartition("/")[2]])
        for part in inner:
            if isinstance(part, dict):
                yield from self.forms(part)

    def table(self, key: Schema) -> Schema | None:
        """The table that a key may hold."""
        return next((form for form in self.forms(key) if "properties" in form), None)

    def words(self, key: Schema) -> str:
        """The words that a key takes, with their meanings."""
        choices = [choice for form in self.forms(key) for choice in form.get("oneOf", [])]
        words = [
            ", ".join(f"`{toml(word)}`" for word in choice.get("enum") or [choice["const"]])
            for choice in choices
        ]
        if not words:
            return ""
        if not self.is_new(words):
            return "<br>" + ", ".join(words)
        return "".join(f"<br>{w}: {prose(c)}" for w, c in zip(words, choices, strict=True))

    def row(self, path: str, key: Schema, required: bool) -> str:
        """A key's line of its table."""
        meaning, _, default = prose(key).partition(" By default ")
        if not meaning:
            sys.exit(f"`{path}` needs a doc comment")
        values = [v for v in key.get("x-defaults", [key.get("default")]) if v is not None]
        written = ", ".join(dict.fromkeys(f"`{toml(value)}`" for value in values))
        default = "required" if required else default.removesuffix(".") or written
        return f"| `{path}` | {default} | {meaning}{self.words(key)} |"

    def keys(self, prefix: str, table: Schema, about: str) -> Iterator[str]:
        """The paragraphs of a table, and then those of the tables in it."""
        rows, inner = ["| Key | Default | Meaning |", "|---|---|---|"], []
        for name, key in table["properties"].items():
            held = self.table(key)
            if held and self.is_new(list(held["properties"])):
                inner.append((prefix + name, key, held))
            # A plain table's heading says all that its row would.
            if "properties" not in key:
                rows.append(self.row(prefix + name, key, name in table.get("required", [])))
        yield from (about, "\n".join(rows))
        for path, key, held in inner:
            yield f"### {path}"
            yield from self.keys(f"{path}{'[]' * is_list(key)}.", held, prose(held))

    def sections(self) -> Iterator[str]:
        """The paragraphs of the page."""
        tables = {n: t for n, key in self.root["properties"].items() if (t := self.table(key))}
        names = sorted(tables, key=lambda name: name == FABRICS)
        self.listed |= {tuple(table["properties"]) for table in tables.values()}
        yield from (HEAD, " · ".join(f"[{name}](#{name})" for name in names))
        for name in names:
            key = self.root["properties"][name]
            path = f"{name}.NAME" if "additionalProperties" in key else name
            header = f"[[{path}]]" if is_list(key) else f"[{path}]"
            prefix = "" if name == FABRICS else f"{path}{'[]' * is_list(key)}."
            yield f"## {name}"
            yield from self.keys(prefix, tables[name], f"`{header}`: {prose(tables[name])}")


def is_list(key: Schema) -> bool:
    """Whether a key holds several tables."""
    return key.get("type") == "array"


if __name__ == "__main__":
    print(*Page(json.loads(Path(sys.argv[1]).read_text())).sections(), sep="\n\n")
