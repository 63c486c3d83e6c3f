"""What a workflow means, worked out directly: no steps, no store, one thing at a time."""

from tests.scheduler.model.generator import work
from toolfleet_language.templates import as_text, evaluate, holds, render


class FailedError(Exception):
    pass


def interpret(bundle, workflow_id, input):
    workflow, scope = bundle.workflows[workflow_id], {"input": input, "tasks": {}}
    output = Interpreter(bundle).sequence(workflow.tasks, scope)
    return output if workflow.outputs is None else render(workflow.outputs, scope)


def record(task, scope, status, output=None):
    scope["tasks"][task.id] = {"status": status, "output": output}


def skip(task, scope):
    record(task, scope, "skipped")
    for child in task.children:
        skip(child, scope)


class Interpreter:
    def __init__(self, bundle):
        self.bundle = bundle

    def visit(self, task, scope):
        """The task's status and output."""
        skip(task, scope)
        if task.when is None or holds(task.when, scope):
            try:
                output = getattr(self, task.__struct_config__.tag)(task, scope)
                if task.outputs is not None and task.__struct_config__.tag != "aggregate":
                    output = render(task.outputs, {**scope, "output": output})
                record(task, scope, "succeeded", output)
            except FailedError:
                record(task, scope, "failed")
        return scope["tasks"][task.id]["status"], scope["tasks"][task.id]["output"]

    def only_child(self, task, scope):
        status, output = self.visit(task, scope)
        if status == "failed" and not task.continue_on_error:
            raise FailedError
        return output

    def sequence(self, tasks, scope):
        last, awaited = None, None
        for task in tasks:
            if awaited not in (None, task.id):
                skip(task, scope)
                continue
            (status, output), awaited = self.visit(task, scope), None
            if status == "skipped":
                continue
            last = output
            if status == "failed" and not (task.on_error or task.continue_on_error):
                raise FailedError
            awaited = (status == "failed" and task.on_error) or task.next or ("the end" if task.final else None)
        return last

    def tool(self, task, scope):
        if (output := work(render(task.with_, scope))) is None:
            raise FailedError
        return output

    def workflow(self, task, scope):
        return interpret(self.bundle, task.workflow, render(task.with_, scope))

    def aggregate(self, task, scope):
        return render(task.outputs, scope)

    def fail(self, task, scope):
        raise FailedError

    def wait(self, task, scope):
        return None

    def composite(self, task, scope):
        return self.sequence(task.tasks, scope)

    def router(self, task, scope):
        return self.only_child(task.routes.get(as_text(evaluate(task.condition, scope)), task.routes["default"]), scope)

    def loop(self, task, scope):
        for index in range(task.max_iterations):
            output = self.only_child(task.task, {**scope, "index": index})
            if holds(task.until, {**scope, "index": index}):
                return output
        raise FailedError

    def parallel(self, task, scope):
        results, broken = {}, set()
        for child in task.tasks:
            if broken.intersection(child.depends_on):
                results[child.id] = ("broken", None)
            else:
                results[child.id] = self.member(child, scope)
            if results[child.id][0] == "broken":
                broken.add(child.id)
        return dict(zip(results, join(task.strategy, list(results.values())), strict=True))

    def collection(self, task, scope):
        items = [item for item in task.items if task.filter is None or holds(task.filter, {"item": item})]
        if task.batch:
            items = [items[first : first + task.batch] for first in range(0, len(items), task.batch)]
        scopes = [{**scope, "tasks": dict(scope["tasks"]), "item": item, "index": i} for i, item in enumerate(items)]
        return join(task.strategy, [self.member(task.task, each) for each in scopes])

    def member(self, task, scope):
        status, output = self.visit(task, scope)
        return "broken" if status == "failed" and not task.continue_on_error else status, output


def join(strategy, results):
    statuses = [status for status, _ in results]
    if strategy == "race":
        fails = "succeeded" not in statuses
    else:
        fails = set(statuses) == {"broken"} if strategy == "best_effort" else "broken" in statuses
    if fails:
        raise FailedError
    return [output for _, output in results]
