"""The Python blocks of each page run as written: top to bottom, in an empty folder."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEEDS_GPU = re.compile(r"import cupy|backend=\"cuda\"")
LINK = re.compile(r"\]\((?!\w+:|#)([^)#\s]+)")


def runs():
    """Each page without the blocks that need a GPU and, if it has any, again with them."""
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text("utf-8"))
        if not all(map(NEEDS_GPU.search, blocks)):
            yield pytest.param(page, False, id=page.name)
        if any(map(NEEDS_GPU.search, blocks)):
            yield pytest.param(page, True, id=f"{page.name}-cuda", marks=pytest.mark.cuda)


@pytest.mark.parametrize(("page", "with_gpu"), list(runs()))
def test_examples_run(page, with_gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, namespace = page.read_text("utf-8"), {"__name__": "example"}
    for block in BLOCK.finditer(text):
        if with_gpu or not NEEDS_GPU.search(block[1]):
            padding = "\n" * text.count("\n", 0, block.start(1))  # tracebacks show the page's lines
            exec(compile(padding + block[1], page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []
