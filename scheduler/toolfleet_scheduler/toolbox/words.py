"""Splits a command line into words as a shell would, and refuses all else that a shell does."""

import re

from toolfleet_language.errors import InvalidError

_PIECE = re.compile(
    r"""(?P<space>[ \t]+)
    | (?P<continuation>\\\r?\n)
    | \\(?P<escaped>.)
    | '(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\]|\\.)*+)"
    | (?P<syntax>\$[({'A-Za-z_]|[;|&<>()`\r\n])
    | (?P<unclosed>['"\\])
    | (?P<plain>[^ \t\\'";|&<>()`\r\n$]+|\$)""",
    re.VERBOSE | re.DOTALL,
)
_INSIDE_DOUBLE_QUOTES = re.compile(r"""\\(?P<escaped>[$`"\\])|\\\n|(?P<syntax>\$[({A-Za-z_]|`)""")


def split_words(line: str) -> list[str]:
    words: list[list[str]] = []
    starts_word = True
    for piece in _PIECE.finditer(line.strip()):
        if piece.lastgroup == "space":
            starts_word = True
        elif piece.lastgroup != "continuation":
            if starts_word:
                words.append([])
            words[-1].append(_text_of(piece))
            starts_word = False
    return ["".join(word) for word in words]


def _text_of(piece: re.Match[str]) -> str:
    match piece.lastgroup:
        case "syntax":
            found = "a line break" if piece[0] in "\r\n" else f'"{piece[0]}"'
            raise InvalidError(
                f"The command holds {found}, but this is not a shell: there are no pipes, chains, redirects, variables "
                "or substitutions. Write one command per call, and put text with such characters in single quotes."
            )
        case "unclosed":
            raise InvalidError(f"The command has a {piece[0]} with nothing to close it.")
        case "double":
            return _INSIDE_DOUBLE_QUOTES.sub(_text_of, piece["double"])
        case None:
            return ""
        case group:
            return piece[group]
