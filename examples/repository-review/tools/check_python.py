import ast

from pyflakes.checker import Checker


def run(input, config, ctx):
    file = input["file"]
    try:
        tree = ast.parse((ctx.resources["repository"].path / file).read_bytes())
    except SyntaxError as error:
        return [{"file": file, "line": error.lineno, "message": error.msg}]
    return [
        {"file": file, "line": found.lineno, "message": found.message % found.message_args}
        for found in Checker(tree, file).messages
    ]
