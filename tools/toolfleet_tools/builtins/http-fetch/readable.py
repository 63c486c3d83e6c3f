"""A web page as the text that a reader sees, with headings, lists and links marked as in Markdown."""

import re
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSEEN = {"script", "style", "template", "svg", "noscript"}
_PARAGRAPHS = {"p", "title", "pre", "table", "ul", "ol", "dl", "blockquote", "section", "article", "figure", "hr"}
_LINES = {"br", "div", "tr", "li", "dt", "dd", "header", "footer", "nav", "main", "aside", "form", "option", "caption"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_PREFIXES = {**_HEADINGS, "li": "- "}


def readable(html: str, url: str) -> str:
    reader = _Reader(url)
    reader.feed(html)
    reader.close()
    return "".join(reader.parts)


class _Reader(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._url = url
        self._unseen = ""
        self._is_preformatted = False
        self._link = ""
        self._link_start = 0
        # What goes before the next text is held back, so that empty elements leave no trace.
        self._newlines = 0
        self._separator = ""
        self._prefix = ""
        self._cells = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._unseen or tag in _UNSEEN:
            self._unseen = self._unseen or tag
            return
        self._break(tag)
        if tag in _PREFIXES:
            self._prefix = _PREFIXES[tag]
        elif tag == "pre":
            self._is_preformatted = True
        elif tag == "tr":
            self._cells = 0
        elif tag in ("td", "th"):
            self._write("|" if self._cells else "", gap=" ")
            self._cells += 1
        elif tag == "a":
            self._link, self._link_start = self._target(dict(attrs).get("href") or ""), len(self.parts)
        elif tag == "img":
            self._write(dict(attrs).get("alt") or "", gap=" ")

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            self._unseen = "" if tag == self._unseen else self._unseen
            return
        self._break(tag)
        if tag in _PREFIXES:
            self._prefix = ""
        elif tag == "pre":
            self._is_preformatted = False
        elif tag == "a" and self._link and len(self.parts) > self._link_start:
            self.parts[self._link_start + 1] = "[" + self.parts[self._link_start + 1]
            self.parts[-1] += f"]({self._link})"
            self._link = ""

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._is_preformatted:
            self._write(data)
            return
        if data[:1].isspace():
            self._separator = " "
        self._write(" ".join(data.split()))
        if data[-1:].isspace():
            self._separator = " "

    def _break(self, tag: str) -> None:
        if tag in _PARAGRAPHS or tag in _HEADINGS:
            self._newlines = 2
        elif tag in _LINES:
            self._newlines = max(self._newlines, 1)

    def _write(self, text: str, gap: str = "") -> None:
        """Adds two parts: what goes before the text, and the text."""
        if text:
            before = ("\n" * self._newlines or gap or self._separator) if self.parts else ""
            self.parts += [before + self._prefix, text]
            self._newlines, self._separator, self._prefix = 0, gap, ""

    def _target(self, href: str) -> str:
        if re.match(r"\s*(#|javascript:|data:|$)", href, re.IGNORECASE):
            return ""
        try:
            return urljoin(self._url, href.strip())
        except ValueError:
            return ""
