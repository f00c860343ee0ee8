"""The Python examples of the manual run as they are printed."""

import asyncio
import re
from inspect import iscoroutine
from pathlib import Path

import pytest

from odradek import Cluster

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/testing.md", "docs/faults.md", "docs/testing-brokers.md"])
def test_the_examples_run(page):
    assert examples(page)
    for example in examples(page):
        names = {}
        exec(example, names)
        for test in [value for name, value in names.items() if name.startswith("test_")]:
            options = {name: value for mark in getattr(test, "pytestmark", ()) for name, value in mark.kwargs.items()}
            with Cluster(**options) as cluster:
                if iscoroutine(outcome := test(cluster)):
                    asyncio.run(outcome)
