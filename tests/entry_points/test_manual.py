"""The Python examples of the manual run as they are printed, and its links and paths lead somewhere."""

import re
from pathlib import Path

import pytest

from odradek import Cluster

ROOT = Path(__file__).parents[2]
GUIDES = (
    "testing",
    "testing-share-consumers",
    "client-metrics",
    "faults",
    "schema-registry",
    "security",
    "replication",
    "controller",
    "groups",
    "transactions",
)
PAGES = sorted((ROOT / "docs").rglob("*.md"))
MANUAL = (ROOT / "README.md", *ROOT.glob("[a-z]*/README.md"), *PAGES)
SOURCE_FOLDERS = ("wire", "storage", "coordinator", "broker", "odradek", "tests", "compat_tests", "benchmarks")


def examples(page):
    """All but the recipes and others on their worker, which test_recipes.py runs."""
    text = re.sub(r"(?s)\n## Recipes\n.*?(?=\n## )", "", (ROOT / page).read_text(encoding="utf-8"))
    return [code for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL) if '"billing.py", ledger' not in code]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in GUIDES)])
def test_the_examples_run(page):
    assert examples(page)
    for example in examples(page):
        names = {}
        exec(example, names)
        for test in [value for name, value in names.items() if name.startswith("test_")]:
            options = {name: value for mark in getattr(test, "pytestmark", ()) for name, value in mark.kwargs.items()}
            with Cluster(**options) as cluster:
                assert test(cluster) is None  # an `async def` test would need a plug-in that the reader may lack


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def local_links(page):
    """Each as the file that it names and the heading in it."""
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)#?([^)"\s]*)[)"]', prose(page))
    return [(page.parent / name if name else page, anchor) for name, anchor in links]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in MANUAL
        for target, anchor in local_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    assert set(PAGES) <= {target for target, _ in local_links(ROOT / "README.md")}


def named_paths(text):
    """Each source path in backticks. In "`folder/`: `a.py`, `b.py`", the files count as that folder's."""
    for folder, files, name in re.findall(r"`([\w/]+/)`:((?:,?\s`[\w/.]+\.py`)+)|`([^`]+)`", text):
        if folder:
            yield from (folder + file for file in re.findall(r"`(.*?)`", files))
        elif name.startswith(tuple(f"{each}/" for each in SOURCE_FOLDERS)) or re.fullmatch(r"[\w/]+\.(py|c)", name):
            yield name


def missing_paths(text, sources):
    """A path that does not start at a source folder need only be the end of one that does."""
    return [
        name
        for name in named_paths(text)
        if not (
            (ROOT / name).exists()
            if name.partition("/")[0] in SOURCE_FOLDERS
            else any(source.endswith(f"/{name}") for source in sources)
        )
    ]


def test_every_source_path_in_the_manual_exists():
    sources = [path.as_posix() for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.*")]
    planted = "`wire/apis.py` `wire/gone/` `log.py` `gone.py` `storage/`: `log.py`, `apis.py`"
    assert missing_paths(planted, sources) == ["wire/gone/", "gone.py", "storage/apis.py"]
    assert [f"{page.name}: {name}" for page in MANUAL for name in missing_paths(prose(page), sources)] == []
