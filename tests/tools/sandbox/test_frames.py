"""Reading frames from a log that arrives in pieces, or damaged."""

import pytest

from toolfleet_tools.guest.wire import frame
from toolfleet_tools.sandbox.contract import Result
from toolfleet_tools.sandbox.frames import Transcript

RESULT = frame("result", {"ending": "returned"}, '"😀"'.encode(), b"", b"", b"", b"log")


def read(*pieces):
    transcript = Transcript()
    for piece in pieces:
        transcript.feed(piece)
    return transcript


def test_a_frame_is_found_wherever_the_stream_is_split():
    stream = b"half a line of noise" + frame("started", {}) + RESULT
    for cut in range(len(stream)):
        transcript = read(stream[:cut], stream[cut:])
        assert (transcript.started, transcript.noise) == (True, "half a line of noise")
        assert transcript.result == Result("returned", '"😀"', log="log")


@pytest.mark.parametrize("damaged", [RESULT[:-9] + b"\n", RESULT[:-9] + b"AAAA" + RESULT[-5:], RESULT[:20] + b"\n"])
def test_a_damaged_frame_is_no_result(damaged):
    assert read(damaged).result is None


def test_output_that_is_not_json_goes_no_further():
    assert read(frame("result", {"ending": "returned"}, b"{", b"", b"", b"", b"")).result.ending == "bad_output"
