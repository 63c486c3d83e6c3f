import ast
from pathlib import Path

from toolfleet import PermanentError

BRANCHES = (ast.If, ast.IfExp, ast.For, ast.While, ast.ExceptHandler, ast.BoolOp, ast.comprehension, ast.match_case)


def run(input, config, ctx):
    root = Path(ctx.resources["source"].path)
    if not (folder := root / input["folder"]).is_dir():
        raise PermanentError(f"There is no folder {input['folder']}.")
    files = sorted(folder.rglob("*.py"))
    return {"files": len(files), "functions": [each for file in files for each in functions(file, root)]}


def functions(file, root):
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield {
                "name": node.name,
                "file": str(file.relative_to(root)),
                "line": node.lineno,
                "lines": node.end_lineno - node.lineno + 1,
                "branches": sum(isinstance(inner, BRANCHES) for inner in ast.walk(node)),
            }
