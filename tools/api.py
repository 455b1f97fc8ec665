"""Checks that docs/api.md mentions every public name.

usage: api.py [--list]
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from layout import INCLUDE, ROOT, floor_name

HEADERS = sorted([*INCLUDE.glob("pmc/*.h*"), *INCLUDE.glob("pmc/adapters/*.hpp")])
ONLY_MACROS = {"catch2.hpp", "doctest.hpp", "gtest.hpp"}  # and the same ones, so they would clash
PRIVATE_NAMESPACES = {"detail", "exported", "disabled"}

Node = dict[str, Any]


def syntax_trees() -> Iterator[Node]:
    """What clang makes of each declaration whose name has "pmc" in it."""
    source = "".join(f'#include "{path}"\n' for path in HEADERS if path.name not in ONLY_MACROS)
    dump = subprocess.run(["clang++", "-std=c++17", f"-I{INCLUDE}", "-DPMC_COMPILED", "-w",
                           "-fsyntax-only", "-Xclang", "-ast-dump=json",
                           "-Xclang", "-ast-dump-filter=pmc", "-xc++", "-"],
                          input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    return (json.loads(tree) for tree in re.findall(r"^\{$.*?^\}$", dump, re.MULTILINE | re.DOTALL))


def is_hidden(node: Node) -> bool:
    """Whether it is there for pmc's own use: made by the compiler, or in terms of private types."""
    return (node.get("isImplicit", False) or node.get("explicitlyDeleted", False)
            or "detail::" in node.get("type", {}).get("qualType", "")
            or "previousDecl" in node and node["kind"] not in ("NamespaceDecl", "CXXRecordDecl"))


def names_in(node: Node, scope: str) -> Iterator[str]:
    kind, name = node.get("kind", ""), node.get("name", "")
    if is_hidden(node) or name in PRIVATE_NAMESPACES:
        return
    if kind in ("ClassTemplateDecl", "FunctionTemplateDecl", "TypeAliasTemplateDecl", "FriendDecl"):
        declared = [child for child in node.get("inner", []) if "Parm" not in child.get("kind", "")]
        for child in declared[:1]:  # the rest are instantiations
            if kind != "FriendDecl" or child["kind"] == "FunctionDecl":
                yield from names_in(child, scope)
    elif kind in ("NamespaceDecl", "CXXRecordDecl", "EnumDecl"):
        if not node.get("isInline"):
            scope += name + "::"
            yield scope[:-2]
        is_public = node.get("tagUsed") != "class"
        for child in node.get("inner", []):
            if child["kind"] == "AccessSpecDecl":
                is_public = child["access"] == "public"
            elif is_public:
                yield from names_in(child, scope)
    elif kind in ("FunctionDecl", "CXXMethodDecl", "FieldDecl", "VarDecl", "TypeAliasDecl",
                  "EnumConstantDecl") and not name.startswith("operator"):
        yield scope + name


def public_names() -> list[str]:
    names = {name for tree in syntax_trees() if tree["kind"] != "FieldDecl"  # of the kernel's
             for name in names_in(tree, "")}
    for path in HEADERS:
        if floor_name(header := path.relative_to(INCLUDE).as_posix()) in ("top", "adapters"):
            names.add(header)
        names.update(re.findall(r"#\s*define (PMC_\w+)", path.read_text(encoding="utf-8")))
    return sorted(name for name in names if not re.match(r"PMC_DETAIL_|pmc_(v\d|detail)|_", name))


def is_documented(name: str, sections: list[str]) -> bool:
    """A name counts only as code, and a member only in a section that names its class."""
    parts = name.split("::")
    words = parts[1:] or parts
    return any(all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", code) for word in words)
               for code in sections)


def main() -> int:
    names = public_names()
    if sys.argv[1:] == ["--list"]:
        print("\n".join(names))
        return 0
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    sections = [" ".join(re.findall(r"`[^`]+`", text)) for text in re.split(r"\n#+ ", page)]
    missing = [name for name in names if not is_documented(name, sections)]
    for name in missing:
        print(f"docs/api.md does not mention {name}")
    if "pmc::count::value" not in names:
        print("clang's syntax tree was not understood")
        return 1
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
