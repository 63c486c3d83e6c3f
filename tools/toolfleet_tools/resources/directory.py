"""A folder of the host."""

from toolfleet_language.definitions.tools import Binding
from toolfleet_language.errors import InvalidError
from toolfleet_tools.resources.access import Access, Site, ensure_folder, flag_of, mount_point, path_of, run_folder
from toolfleet_tools.sandbox.contract import Mount


def grant(name: str, binding: Binding, site: Site) -> Access:
    folder, read_only, per_run = path_of(binding, site), flag_of(binding, "read_only"), flag_of(binding, "per_run")
    if not folder.is_dir() and (read_only or folder.exists()):
        raise InvalidError(f"{folder} is not a folder.")
    if per_run:
        folder = run_folder(folder, site.run_id)
        # A tool with the parent folder could have put a link here, which the engine would follow on the host.
        if folder.is_symlink():
            raise InvalidError(f"{folder} is a link, where this run's own folder belongs.")
    ensure_folder(folder)
    if not site.has_own_files:
        return Access({**binding.config, "path": str(folder), "read_only": read_only})
    target = mount_point(name)
    return Access({**binding.config, "path": target, "read_only": read_only}, (Mount(folder, target, read_only),))
