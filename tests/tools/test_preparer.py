import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot

from toolfleet_language.definitions.tools import Code
from toolfleet_tools.packages import syntax
from toolfleet_tools.preparer import ProjectPreparer


@pytest.fixture
def preparer(tmp_path):
    return ProjectPreparer(tmp_path, tmp_path / "cache", None, "", print)


def typescript(source, **others):
    return Code("typescript", "tool.ts", {"tool.ts": source, **{f"{name}.ts": text for name, text in others.items()}})


def test_importing_the_preparer_imports_nothing_heavy():
    check = "import sys, toolfleet_tools.preparer; print(*{'pydantic', 'genai_prices', 'docker'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""


def test_each_typescript_fault_has_its_file_and_line(preparer):
    faults = preparer.typescript_faults(
        [
            typescript("import x from 'npm:unknown';\nexport const run = (a: number): string => a;"),
            typescript("export function run() {\r\n  return (;\r\n}"),
            typescript("\n\nlet a = 1 2;\nlet b = 1 2;"),
            typescript("import './lib.ts';", lib="function f() {\n  await f();\n}"),
            typescript("// deno-lint-ignore-file\nlet a = ;"),
        ]
    )
    assert [fault and (fault.file, fault.line) for fault in faults] == [
        None,
        ("tool.ts", 2),
        ("tool.ts", 3),
        ("lib.ts", 2),
        ("tool.ts", 2),
    ]
    assert faults[1].message == "Expression expected"


def test_checking_typescript_runs_none_of_it_and_is_remembered(preparer, tmp_path, monkeypatch):
    code = typescript(f"Deno.writeTextFileSync('{tmp_path}/ran', '');")
    assert preparer.typescript_faults([code]) == [None]
    assert not (tmp_path / "ran").exists()
    monkeypatch.setattr(syntax, "find_deno_bin", lambda: pytest.fail("Deno ran again"))
    assert preparer.typescript_faults([code]) == [None]


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "groq"])
def test_no_use_of_a_model_costs_more_than_its_price_says(preparer, provider):
    published = get_snapshot().find_provider(None, provider, None)
    checked = 0
    for name in (model.id for model in published.models):
        if price := preparer.price(provider, name):
            tariff = published.find_model(name).get_prices(datetime.now(UTC))
            for cached in ({}, {"cache_write_tokens": 10**6}, {"cache_read_tokens": 10**6}):
                cost = tariff.calc_price(Usage(input_tokens=10**6, output_tokens=10**6, **cached))
                assert float(cost["input_price"]) <= price.input and float(cost["output_price"]) <= price.output, name
            checked += 1
    assert checked > 3


def test_a_model_with_no_published_price_has_none(preparer):
    assert preparer.price("openai", "gpt-4o").input > 0
    assert preparer.price("openai", "no-such-model") is None
    assert preparer.price("openai-compatible", "gpt-4o") is None
