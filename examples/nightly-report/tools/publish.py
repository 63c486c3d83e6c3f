import shutil

from toolfleet import PermanentError


def run(input, config, ctx):
    day, report = input["day"], input["report"]
    chart, folder = ctx.resources["workspace"].path / "chart.png", ctx.resources["reports"].path
    if chart.is_symlink() or not chart.is_file():
        raise PermanentError("The analyst drew no chart.png.")
    shutil.copyfile(chart, folder / f"{day}.png")
    lines = [f"# {report['headline']}", "", *(f"- {note}" for note in report["notes"]), "", f"![Revenue]({day}.png)"]
    (folder / f"{day}.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return {"headline": report["headline"], "files": [f"{day}.md", f"{day}.png"]}
