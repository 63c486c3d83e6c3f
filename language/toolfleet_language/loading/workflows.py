"""Making a workflow from its file."""

from contextlib import suppress
from dataclasses import dataclass

from toolfleet_language.checks.templates import UNKNOWN, check_source
from toolfleet_language.definitions.bundle import Workflow
from toolfleet_language.definitions.testing import Scenario, Test
from toolfleet_language.grammar.nodes import Fields, ReportedError
from toolfleet_language.loading import starts
from toolfleet_language.loading.catalog import Catalog, undefined
from toolfleet_language.loading.loader import Loader
from toolfleet_language.loading.profiles import profile_bindings
from toolfleet_language.loading.reach import Reach
from toolfleet_language.loading.tasks import TaskBuilder


@dataclass(frozen=True)
class Built:
    """A workflow, with what it was made from, for checks to point at."""

    workflow: Workflow
    file: Fields
    reach: Reach
    tasks: dict[str, Fields]
    faulty: set[str]
    """Tasks that are only stand-ins."""


def build_workflow(file: Fields, reach: Reach) -> Built:
    loader, catalog = reach.loader, reach.catalog
    builder = TaskBuilder(reach, file.get("tasks", ()))
    tasks = tuple(builder.build(task, {}) for task in file.get("tasks", ()))
    schedule, triggers = None, []
    with suppress(ReportedError):
        schedule = starts.schedule(file["schedule"]) if "schedule" in file else None
    for trigger in file.get("triggers", ()):
        with suppress(ReportedError):
            triggers.append(starts.trigger(trigger, catalog.env))
    workflow = Workflow(
        id=file["id"],
        tasks=tasks,
        **file.pick("description", "version", "outputs", "timeout", "budget", "concurrency"),
        **{f"{name}_schema": schema for name, schema in file.get("schema", {}).items()},
        env=catalog.env,
        tools=reach.tools,
        agents=reach.agents,
        bindings=profile_bindings(catalog.profiles, loader.profile),
        scenarios={name: _scenario(fields, loader) for name, fields in catalog.scenarios.items()},
        schedule=schedule,
        triggers=tuple(triggers),
        tests=_tests(file, catalog),
        where=file.node.where,
    )
    return Built(workflow, file, reach, builder.fields, builder.faulty)


def _scenario(fields: Fields, loader: Loader) -> Scenario:
    tools = {}
    for name, given in fields.get("tools", {}).items():
        with suppress(ReportedError):
            tools[name] = (
                given if given == "real" else loader.builder.prepared_mock(loader.builder.mock(given), given.node)
            )
    return Scenario(tools, fields.get("agents", {}))


def _tests(file: Fields, catalog: Catalog) -> tuple[Test, ...]:
    tests: dict[str, Test] = {}
    for number, fields in enumerate(file.get("tests", ()), 1):
        test_id = fields.get("id", f"test-{number}")
        if test_id in tests:
            fields.node.complain(f'test "{test_id}" is defined twice: also at {tests[test_id].where}')
        for key, known in (("scenario", catalog.scenarios), ("profile", {"default", *catalog.profiles})):
            if key in fields and fields[key] not in known:
                fields.at(key).complain(undefined(key, fields[key], known))
        keys = fields.pick("scenario", "profile", "input", "signals", "approvals", "expect")
        tests[test_id] = Test(test_id, **keys, where=fields.node.where)
        for index, expression in enumerate(tests[test_id].expect.asserts):
            check_source(expression, fields.at("expect", "assert", index), UNKNOWN)
    return tuple(tests.values())
