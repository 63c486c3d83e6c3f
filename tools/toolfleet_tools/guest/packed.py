"""Imports the modules that every start needs from one file. Looking for each is a fifth of what a start costs.

Only our own runtime has that file, since it is compiled for one interpreter.
"""

import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec, SourceFileLoader
    from types import CodeType
else:  # Importing these would mean looking for them.
    ModuleSpec, SourceFileLoader, CodeType = type(__spec__), type(__loader__), type((lambda: None).__code__)

FILE = "modules.marshal"


class _Packed(SourceFileLoader):
    modules: dict[str, CodeType]

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in cls.modules:
            return None
        file = cls.modules[name].co_filename
        spec = ModuleSpec(name, cls(name, file), origin=file)
        spec.has_location = True
        if file.endswith("/__init__.py"):
            spec.submodule_search_locations = [file.rpartition("/")[0]]
        return spec

    def get_code(self, fullname: str) -> CodeType:
        return self.modules[fullname]


def install() -> None:
    with open(f"{__file__.rpartition('/')[0]}/{FILE}", "rb") as file:
        _Packed.modules = marshal.loads(file.read())
    sys.meta_path.insert(0, _Packed)
