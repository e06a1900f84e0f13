"""The Python examples of the README and the manual, and the links between their pages."""

import re
from pathlib import Path

import pytest
from conftest import on_vonk

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]
PRELUDE = "import pyspark\nsc = pyspark.SparkContext()\nlines = sc.textFile('words.txt')\n"


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, write, tmp_path):
    write("words.txt", "to,be\nor,not,to,be\n")
    script = write(
        "example.py", ("" if "SparkContext" in code else PRELUDE) + code + "print('end')"
    )
    assert on_vonk(script, cwd=tmp_path).endswith("end\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
