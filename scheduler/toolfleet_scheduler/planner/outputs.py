"""Stored outputs. One is JSON text, or else says where its parts are, so that no commit copies a large value."""

from collections.abc import Sequence

from toolfleet_language.definitions.common import Json
from toolfleet_language.values import from_json, to_json
from toolfleet_scheduler import cells
from toolfleet_scheduler.planner.draft import Draft
from toolfleet_scheduler.records import Ref

_SAME_AS = "@"
_LIST_OF = "*"
_MAP_OF = "&"
_WORTH_COPYING = 1024


def same_as(draft: Draft, ref: Ref) -> str:
    """The output of another step, of any run."""
    text = draft.changes.cells.get(cells.output(ref))
    if text is not None and len(text) <= _WORTH_COPYING and text[0] not in (_LIST_OF, _MAP_OF):
        return text
    return f"{_SAME_AS}{ref}"


def if_small(stored: str | None) -> str | None:
    """Its JSON text, if that is short and needs no further read."""
    is_plain = stored is not None and stored[0] not in (_SAME_AS, _LIST_OF, _MAP_OF)
    return stored if is_plain and len(stored or "") <= _WORTH_COPYING else None


def list_of(count: int) -> str:
    """The outputs of the children numbered from 0."""
    return f"{_LIST_OF}{count}"


def map_of(segments: Sequence[str]) -> str:
    return _MAP_OF + to_json(segments)


def text_of(draft: Draft, ref: Ref) -> str:
    """A step's output as JSON text; null if it has none."""
    return expand(draft, ref, draft.peek(cells.output(ref)))


def value_of(draft: Draft, ref: Ref) -> Json:
    return from_json(text_of(draft, ref))


def expand(draft: Draft, ref: Ref, stored: str | None) -> str:
    if stored is None:
        return "null"
    if stored[0] == _SAME_AS:
        return text_of(draft, Ref.parse(stored[1:]))
    if stored[0] == _LIST_OF:
        return f"[{','.join(_gather(draft, ref, [str(index) for index in range(int(stored[1:]))]))}]"
    if stored[0] == _MAP_OF:
        segments = from_json(stored[1:])
        pairs = zip(segments, _gather(draft, ref, segments), strict=True)
        return f"{{{','.join(f'{to_json(segment)}:{text}' for segment, text in pairs)}}}"
    return stored


def _gather(draft: Draft, ref: Ref, segments: Sequence[str]) -> list[str]:
    children = [ref.child(segment) for segment in segments]
    stored = draft.peek_all(map(cells.output, children))
    draft.peek_all(cells.output(Ref.parse(text[1:])) for text in stored if text and text[0] == _SAME_AS)
    return [expand(draft, child, text) for child, text in zip(children, stored, strict=True)]
