import re
import runpy
from pathlib import Path

import pytest

from tests.support.fake_ollama import make_text_chunks

ROOT = Path(__file__).parents[1]
MANUAL_PAGES = sorted(ROOT.glob("docs/*.md"))
PYTHON_BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in MANUAL_PAGES
    for number, code in enumerate(PYTHON_BLOCK.findall(page.read_text("utf-8")), start=1)
}


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8", "replace"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", sorted({"library.md-1", *EXAMPLES}))
def test_manual_example_passes_its_assertions(name):
    assert "assert" in EXAMPLES[name]
    exec(EXAMPLES[name], {})


def test_readme_example_prints_the_answer(ollama, capsys):
    (Path.home() / "Documents").mkdir()
    ollama.replies = [make_text_chunks("I cannot find it.")]
    exec(PYTHON_BLOCK.search((ROOT / "README.md").read_text("utf-8"))[1], {})
    assert capsys.readouterr().out == "I cannot find it.\n"


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL_PAGES], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert anchor in ("", *list_anchors(target)), name


def test_reference_matches_the_code():
    script = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))
    page = script["REFERENCE_PATH"].read_text("utf-8")
    assert re.findall(r"<!-- generated: (\w+)", page) == ["options", "settings", "tools", "functions"]
    assert page == script["render_reference"](page), "Run: uv run scripts/generate_reference.py"
    assert script["MISSING_DESCRIPTION"] not in page


def test_architecture_source_paths_exist():
    paths = re.findall(
        r"`([\w/]+/(?:\w+\.\w+)?)`", (ROOT / "docs/architecture.md").read_text("utf-8").split("## Stored data")[0]
    )
    assert paths
    assert [path for path in paths if not (ROOT / "desktop_agent" / path).exists()] == []
