import warnings

import pytest

from tests.chaos.world import Options, run_chaos


@pytest.mark.timeout(900)
def test_a_short_chaos_run_loses_nothing_and_repeats_nothing(tmp_path):
    report = run_chaos(tmp_path, Options(runs=200, orders=20, faults=12))
    if report.one_engine_because:
        warnings.warn(f"The chaos run used one Docker engine: {report.one_engine_because}.", stacklevel=1)
    assert {check: found for check, found in report.problems.items() if found} == {}
    assert len(report.faults) == 9 and report.while_running.total() >= 4
    assert report.adopted and report.calls >= 20
