import json
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.text import Text

from toolfleet.terminal.live import fitted
from toolfleet.terminal.text import safe, safe_json
from toolfleet.terminal.tree import Line
from toolfleet_language.values import to_json

TEXTS = st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("é🙂\u202e\u2066\u200b\u200f\U000e0041"))


def obeyed(text):
    return [each for each in text if unicodedata.category(each) in ("Cc", "Cf") and each not in "\t\n"]


@settings(derandomize=True, deadline=None)
@given(TEXTS)
def test_safe_text_holds_nothing_that_a_terminal_obeys_or_hides_and_safe_json_keeps_its_value(text):
    assert not obeyed(safe(text))
    assert not obeyed(escaped := safe_json(to_json(text)))
    assert json.loads(escaped) == text


def test_ordinary_text_is_left_as_it_is():
    assert safe("Zoë\t[bold] C:\\new 👩‍👧\r\nend") == "Zoë\t[bold] C:\\new 👩‍👧\nend"


def test_a_tree_taller_than_the_screen_loses_its_oldest_settled_lines_first():
    lines = [Line(Text(name), name.startswith("done")) for name in ("run", "done 1", "busy", "done 2", "done 3")]

    assert [text.plain for text in fitted(lines, 4)] == ["run", "┊  2 more lines", "busy", "done 3"]
