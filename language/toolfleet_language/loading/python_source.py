"""What Python source says of itself. It is parsed and never run."""

import ast
import re
import symtable
import sys
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import Path

from toolfleet_language.errors import InvalidError

_METADATA = re.compile(r"^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$", re.MULTILINE)


def parse(text: str) -> ast.Module:
    """Raises `SyntaxError`, also for what only the compiler sees, such as `return` outside a function."""
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text)
            compile(tree, "", "exec", dont_inherit=True)
        except (RecursionError, MemoryError, ValueError):
            raise SyntaxError("the code is nested too deeply, or is not text") from None
    return tree


def defines(text: str, name: str) -> bool:
    """Whether the module may have that name once it has run."""
    with warnings.catch_warnings(action="ignore"):
        symbols = symtable.symtable(text, "", "exec").get_symbols()
    bound = any(
        s.get_name() == name and (s.is_assigned() or s.is_imported() or s.is_declared_global()) for s in symbols
    )
    return bound or "import *" in text


def tool_classes(tree: ast.Module) -> dict[str, str | None]:
    """The classes that can be called as tools, each with its `name` if that is a literal."""
    family = {"ScriptTool"}
    names: dict[str, str | None] = {}
    for node in tree.body:
        if isinstance(node, ast.ImportFrom):
            family |= {alias.asname for alias in node.names if alias.name == "ScriptTool" and alias.asname}
        if not isinstance(node, ast.ClassDef):
            continue
        bases = {ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in node.bases}
        executes = any(getattr(member, "name", "") == "execute" for member in node.body)
        # A base that was imported may be a ScriptTool too.
        if bases & family or (bases and executes and _literal_name(node)):
            family.add(node.name)
            if executes or bases & names.keys():
                names[node.name] = _literal_name(node)
    return names


def _literal_name(definition: ast.ClassDef) -> str | None:
    for member in definition.body:
        match member:
            case (
                ast.Assign(targets=[ast.Name(id="name")], value=ast.Constant(value=str(name)))
                | ast.AnnAssign(target=ast.Name(id="name"), value=ast.Constant(value=str(name)))
            ):
                return name
    return None


def declared_requirements(text: str) -> list[str]:
    """Those of a PEP 723 header."""
    block = _METADATA.search(text)
    if not block:
        return []
    try:
        requirements = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", [])
    except tomllib.TOMLDecodeError as error:
        raise InvalidError(f"the `# /// script` header is not valid TOML: {error}") from None
    if not isinstance(requirements, list) or not all(isinstance(each, str) for each in requirements):
        raise InvalidError("`dependencies` in the `# /// script` header must be a list of text")
    return requirements


def local_imports(tree: ast.Module, path: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    """The files that the module at `path` imports, looked for in `roots` as in `sys.path`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _absolute(alias.name.split("."), roots)
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            for alias in node.names:
                if not node.level:
                    yield from _absolute([*module, alias.name], roots)
                elif node.level <= len(path.parents):
                    yield from _files_along(path.parents[node.level - 1], [*module, alias.name])


def _absolute(parts: list[str], roots: tuple[Path, ...]) -> list[Path]:
    # A neighbouring tool in a file such as calendar.py must not take the standard module's place.
    if parts[0] in sys.stdlib_module_names or parts[0] == "toolfleet":
        return []
    return next(filter(None, (list(_files_along(root, parts)) for root in roots)), [])


def _files_along(folder: Path, parts: list[str]) -> Iterator[Path]:
    for part in parts:
        package, module = folder / part / "__init__.py", folder / f"{part}.py"
        if package.is_file():
            yield package
        elif module.is_file():
            yield module
            return
        folder /= part
