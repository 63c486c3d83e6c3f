from dulwich.repo import Repo


def run(input, config, ctx):
    root = ctx.resources["repository"].path
    with Repo(str(root)) as repository:
        names = [name.decode() for name in repository.open_index()]
    return sorted(name for name in names if name.endswith(tuple(input["endings"])) and (root / name).is_file())
