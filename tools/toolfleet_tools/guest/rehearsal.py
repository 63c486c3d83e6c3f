"""What an idle harness runs, so that the real call finds every path warm."""


def run(input: dict[str, int]) -> dict[str, int]:
    return {"count": input["count"] + 1}
