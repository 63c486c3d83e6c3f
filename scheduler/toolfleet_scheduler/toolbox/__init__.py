"""How tools are put to a model, and how what it writes is read. Everything here is pure."""

from toolfleet_scheduler.toolbox.answers import answer_instructions, read_answer, shorten
from toolfleet_scheduler.toolbox.box import Toolbox
from toolfleet_scheduler.toolbox.offers import Invocation, Offer, Refusal

__all__ = ["Invocation", "Offer", "Refusal", "Toolbox", "answer_instructions", "read_answer", "shorten"]
