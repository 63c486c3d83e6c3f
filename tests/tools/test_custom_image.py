import subprocess
import sys
import tarfile
import uuid

import pytest
from msgspec.structs import replace

from tests.support.sandboxes import CACHE_DIR, opened_sandbox, require_docker
from tests.support.tool_calls import Caller, python_tool
from toolfleet_tools.packages import python
from toolfleet_tools.preparation import PreparationOptions
from toolfleet_tools.programs import find_program
from toolfleet_tools.sandbox.files import ROOT_LINKS, runtime_folder

OTHER_PYTHON = "3.12" if sys.version_info[:2] == (3, 13) else "3.13"
TOOL = """
import os, sys
import msgspec

def run(input):
    return ["%d.%d" % sys.version_info[:2], msgspec.json.encode(input).decode(), os.path.exists(msgspec.__cached__)]
"""


@pytest.fixture
def image(tmp_path, monkeypatch):
    """Another version of Python, from conda-forge, on this machine's C library."""
    require_docker()
    if sys.platform != "linux":
        pytest.skip("the image is made of this machine's own files")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        prefix = find_program([f"python{OTHER_PYTHON}"], f"python={OTHER_PYTHON}", CACHE_DIR).parents[1]
    with tarfile.open(tmp_path / "image.tar", "w") as tree:
        for folder in ("bin", "lib"):
            tree.add(prefix / folder, f"opt/{folder}")
        for library in (runtime_folder(CACHE_DIR) / "usr/lib").glob("*.so*"):
            tree.add(library, f"usr/lib/{library.name}")
        for name, target in ROOT_LINKS.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tree.addfile(link)
    name = f"toolfleet-test-{uuid.uuid4().hex}"
    subprocess.run(["docker", "import", "--change=ENV PATH=/opt/bin", tmp_path / "image.tar", name], check=True)
    yield name
    subprocess.run(["docker", "rmi", "--force", name], check=True)


def test_a_layer_fits_the_python_of_the_tools_image(image, tmp_path):
    tool = python_tool(TOOL, ("msgspec",), python.resolve(["msgspec"]))
    with opened_sandbox("docker") as sandbox:
        caller = Caller(sandbox, PreparationOptions(tmp_path, tmp_path))
        assert caller.output(replace(tool, code=replace(tool.code, image=image)), [1]) == [OTHER_PYTHON, "[1]", True]
        assert caller.output(tool, [1]) == [python.OWN_PYTHON, "[1]", True]
