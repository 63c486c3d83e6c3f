"""What TypeScript source imports."""

import re
from collections.abc import Iterator

# Comments and strings are matched too, so that an import that only appears in one is passed over.
_TOKENS = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|`(?:[^`\\]|\\.)*+`?"""
    r"""|(?<![\w.$])(?:from|import|import\s*\()\s*+(?P<quote>["'])(?P<specifier>[^"'\n]++)(?P=quote)(?!\s*\+)"""
    r"""|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?""",
    re.DOTALL,
)


def imports(text: str) -> Iterator[tuple[str, int]]:
    """Each literal specifier, with its line."""
    for match in _TOKENS.finditer(text):
        if match["specifier"]:
            yield match["specifier"], text.count("\n", 0, match.start()) + 1
