from random import Random

import pytest

from tests.scheduler.model.generator import bundle_for
from tests.scheduler.model.interpreter import FailedError, interpret
from tests.scheduler.model.world import World
from toolfleet_scheduler import cells
from toolfleet_scheduler.pinned import Pinned
from toolfleet_scheduler.planner import outputs
from toolfleet_scheduler.records import Ref

CASES = 500


@pytest.mark.parametrize("first_seed", range(0, 4 * CASES, CASES))
def test_in_any_order_the_planner_agrees_with_a_direct_interpreter(first_seed):
    statuses = set()
    for seed in range(first_seed, first_seed + CASES):
        random = Random(seed)
        bundle, input = bundle_for(random), {"n": random.randrange(1000)}
        try:
            expected = "succeeded", interpret(bundle, "main", input)
        except FailedError:
            expected = "failed", None
        world = World(random, Pinned.of(bundle))
        draft = world.run(input)
        assert (draft.peek(cells.ended("run")), outputs.value_of(draft, Ref("run"))) == expected, f"seed {seed}"
        assert max(world.successes.values(), default=1) == 1, f"seed {seed} ran a call again"
        leftovers = world.open, +world.busy, -world.busy, *world.gates.values(), *world.inboxes.values()
        assert not any(leftovers), f"seed {seed}"
        statuses.add(expected[0])
    assert statuses == {"succeeded", "failed"}
