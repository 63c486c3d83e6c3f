"""A checklist, which lives in `ctx.state`."""

from typing import Any

from toolfleet import PermanentError

Json = dict[str, Any]


def run(input: Json, config: Any, ctx: Any) -> Json:
    state = ctx.state or {"items": [], "last_id": 0}
    items, action = state["items"], input["action"]
    if action == "add":
        if not input.get("items"):
            raise PermanentError("add needs items: a list of what is to be done")
        for text in input["items"]:
            state["last_id"] += 1
            items.append({"id": state["last_id"], "text": text, "status": "pending"})
    elif action == "remove":
        items.remove(_find(items, input))
    elif action != "list":
        _find(items, input)["status"] = "done" if action == "finish" else "in_progress"
    ctx.state = state
    return {"items": items, "remaining": sum(item["status"] != "done" for item in items)}


def _find(items: list[Json], input: Json) -> Json:
    for item in items:
        if item["id"] == input.get("id"):
            return item
    ids = ", ".join(str(item["id"]) for item in items)
    raise PermanentError(f"{input['action']} needs the id of an item. " + (f"There are: {ids}." if ids else "Add one."))
