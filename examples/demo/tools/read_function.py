from pathlib import Path

from toolfleet import PermanentError


def run(input, config, ctx):
    if input["rank"] > len(input["ranking"]):
        raise PermanentError(f"The table has {len(input['ranking'])} rows.")
    function = input["ranking"][input["rank"] - 1]
    lines = Path(ctx.resources["source"].path, function["file"]).read_text(encoding="utf-8").split("\n")
    first = function["line"] - 1
    return {"source": "\n".join(lines[first : first + function["lines"]])}
