"""Finding a project's tests, and running them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from toolfleet.building import Progress, build
from toolfleet.settings import Settings
from toolfleet.testing.bench import Bench
from toolfleet.testing.cases import Case, Played
from toolfleet.testing.expectations import judge
from toolfleet_language.definitions.bundle import Bundle
from toolfleet_language.errors import InvalidError, did_you_mean
from toolfleet_language.project import project_root


@dataclass(frozen=True)
class Verdict:
    """Of one test."""

    played: Played
    faults: list[str]


def find_cases(
    path: Path, settings: Settings, profile: str | None, only: Sequence[str], on_progress: Progress
) -> list[Case]:
    """`only` holds ids of tests or workflows, or `WORKFLOW/TEST`. `profile` is for tests that name none."""

    @cache
    def bundle_for(name: str | None) -> Bundle:
        return build(path, settings, profile=name, on_progress=on_progress)

    root = project_root(path)
    tests = [(workflow.id, test) for workflow in bundle_for(profile).workflows.values() for test in workflow.tests]
    if not tests:
        raise InvalidError(f"{path} has no tests. Add some to a workflow, as in `tests: [{{expect: {{output: 1}}}}]`.")
    names = [(workflow, test.id, f"{workflow}/{test.id}") for workflow, test in tests]
    known = {name for three in names for name in three}
    for name in only:
        if name not in known:
            raise InvalidError(f'{path} has no test or tested workflow "{name}".{did_you_mean(name, known)}')
    return [
        Case(bundle_for(test.profile or profile), workflow, test, root)
        for (workflow, test), three in zip(tests, names, strict=True)
        if not only or set(three).intersection(only)
    ]


def run_cases(bench: Bench, cases: Sequence[Case]) -> Iterator[Verdict]:
    for played in bench.play(cases):
        yield Verdict(played, [fault.message for fault in judge(played)])
