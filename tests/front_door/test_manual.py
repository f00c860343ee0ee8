"""The Python examples of the manual run as they are printed."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/testing.md"])
def test_the_examples_run(page):
    assert examples(page)
    for example in examples(page):
        names = {}
        exec(example, names)
        for test in [value for name, value in names.items() if name.startswith("test_")]:
            for cluster in names["cluster"].__wrapped__():
                test(cluster)
