"""What all the workflows of one load share."""

from pathlib import Path

from toolfleet_language.limits import Limits
from toolfleet_language.loading.code import CodeReader
from toolfleet_language.loading.files import Files
from toolfleet_language.loading.tool_entries import ToolEntries
from toolfleet_language.loading.tools import ToolBuilder
from toolfleet_language.preparer import Preparer


class Loader:
    def __init__(self, root: Path, preparer: Preparer, profile: str | None, limits: Limits) -> None:
        self.preparer = preparer
        self.profile = profile or "default"
        self.files = Files(root, limits)
        self.reader = CodeReader(self.files, preparer)
        self.builder = ToolBuilder(self.reader, preparer)
        self.entries = ToolEntries(self.files, preparer, self.builder)
        self.workflow_ids: set[str] = set()

    def finish(self) -> None:
        """Raise `DefinitionError` if anything was wrong."""
        self.reader.check_typescript()
        self.files.problems.raise_any()
