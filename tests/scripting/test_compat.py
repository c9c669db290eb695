"""A valid script prints what it prints in CPython, and leaves the same files."""

import contextlib
import io
import random

import pytest

from desktop_agent import Routines, ToolResultEvent
from tests.support.trees import read_texts, script, write_files

pytestmark = pytest.mark.usefixtures("no_sandbox")
FILES = {"a.txt": "a1b2\nc3\n", "Taxes.txt": "x", "Taxes/old.txt": "y"}
SCRIPTS = [
    "print([c for c in open('a.txt').read() if not c.isdigit()], sorted(open('a.txt').read()))",
    "items = [1, 2, 3, 4, 5]\ndel items[0:2]\ndel items[-1], items[::5]\nprint(items)",
    "d = {'a': 1, 'b': 2}\nprint(max(d, key=d.get))\ndel d['a']\nprint(d)",
    "d = {'Name': 1}\ntry:\n    d['name']\nexcept KeyError:\n    print('missing')",
    "for a, b in {(1, 2): 3}:\n    print(a, b)",
    "row = {'a': None}\nprint(row['a'] == '')",
    "g = (n * 2 for n in range(3))\nprint(next(g), next(g), list(g), next(g, 'end'), sum(n for n in [1, 2]))",
    "print(sorted(['b', 'A', 'a', 'B'], key=str.lower, reverse=True), min(3, 1, key=abs), max([], key=len, default=0))",
    "x = [(1, 'b'), (1, 'a'), (0, 'c')]\ny = x\nx.sort(key=lambda p: p[0])\nprint(y, sorted(x, key=None))",
    "m = map(str.strip, [' a', 'b '])\nprint(next(m), list(m), list(filter(None, [0, 1])), list(map(pow, [2], [3])))",
    "list = [2, 1]\nlen = 5\nprint(sorted(list, key=lambda n: -n), len)",
    "def max(a, key):\n    return key\nprint(max(1, key=2))",
    "class Deck:\n    def sort(self, key):\n        return key\nprint(Deck().sort(key=1))",
    "import re\ntry:\n    print(re.search('A', 'a')[0])\nexcept TypeError:\n    print('no match')",
    "with open('n.txt', 'w', encoding='UTF8') as f:\n    f.writelines(['é\\n'])\n    print(1, 2, sep='-', file=f)",
    "with open('n.txt', 'w') as f:\n    f.write(open('a.txt').read())\n    f.write(open('Taxes.txt').read())",
    "from pathlib import Path\nPath('{name(1)}.txt').write_text(Path('a.txt').read_text(encoding='utf-8'))",
    "import shutil\nshutil.move('Taxes.txt', 'Taxes')\nshutil.move('a.txt', 'plain')\nshutil.copy('plain', 'b.docx')",
    "import os, glob\nprint(sorted(os.listdir('.')), sorted(glob.glob('*.txt')), max(['a.txt'], key=os.path.getsize))",
    "try:\n    open('missing.txt')\nexcept FileNotFoundError:\n    print('missing')",
    "import difflib\nprint(list(difflib.unified_diff(['a', 'b'], ['a', 'c'], 'x', 'y', lineterm='')))",
    "from difflib import SequenceMatcher\nm = SequenceMatcher(None, 'abcd', 'bcde')\nprint(m.ratio(), m.get_opcodes())",
    "import string, textwrap\nprint(string.capwords('a b'), string.digits, textwrap.wrap('aa bb', 2))",
]


def run_in_cpython(code, directory):
    write_files(directory, FILES)
    with contextlib.chdir(directory), contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return output.getvalue().rstrip()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("code", SCRIPTS, ids=range(len(SCRIPTS)))
def test_script_behaves_as_in_cpython(run_script, directory, tmp_path, code):
    expected_output = run_in_cpython(code, tmp_path / "reference")
    result = run_script(code, FILES)
    assert result.ok, result.content
    assert not expected_output or result.content == expected_output
    assert read_texts(directory) == read_texts(tmp_path / "reference")


def test_random_slice_deletions_and_sorts_match_cpython(run_script, tmp_path):
    generator = random.Random(0)
    lines = []
    for _ in range(100):
        start, stop = (generator.choice(["", *range(-6, 7)]) for _ in range(2))
        items = [generator.randrange(9) for _ in range(6)]
        lines.append(f"x = {items}\ndel x[{start}:{stop}:{generator.choice(['', 2, -1, -3])}]")
        lines.append(f"print(sorted(x, key=lambda n: n % 3, reverse={generator.random() < 0.5}), x)")
    code = "\n".join(lines)
    assert run_script(code).content == run_in_cpython(code, tmp_path / "reference")


def test_iteration_over_read_yields_characters(run_script, directory):
    run_script('write("a.txt", "".join(c for c in read("a.txt") if not c.isdigit()))', FILES)
    assert read_texts(directory)["a.txt"] == "ab\nc\n"


def test_zip_pairs_table_rows_by_index(run_script):
    files = {"a.csv": "name,value\nA,1\nB,2\n", "b.csv": "name,value\nB,2\nA,1\n"}
    assert run_script('print(all(x == y for x, y in zip(table("a.csv"), table("b.csv"))))', files).content == "False"


def test_unsupported_encoding_fails_without_writing(run_script, directory):
    result = run_script('with open("b.txt", "w", encoding="latin-1") as file:\n    file.write("é")')
    assert not result.ok and read_texts(directory) == {}


def test_syntax_error_is_reported_and_routine_records_the_valid_script(create_agent, directory):
    write_files(directory, {"a.txt": "x"})
    assistant = create_agent(
        script('move(files("*.txt"), "Papers/"))'), script('move(files("*.txt"), "Papers/")'), "Done."
    )
    results = [
        event for event in assistant.stream("Move the text files to Papers") if isinstance(event, ToolResultEvent)
    ]
    assert [result.ok for result in results] == [False, True]
    with Routines() as routines:
        assert routines.from_errand(assistant.session.id).replays


def test_variables_persist_without_hiding_functions_or_being_replaced_by_imports(create_agent, directory):
    write_files(directory, {"a.txt": "x"})
    assistant = create_agent(script("files = files()\ndate = 'today'"), script("print(date, files('*.txt'))"), "ok")
    assistant.run("go")
    assert assistant.model.last_result == "today ['a.txt']"


def test_predefined_names_need_no_import(run_script):
    code = "import pandas as pd\nprint(date(2020, 1, 2), datetime(2020, 1, 2).day, mean([1, 3]), count(['a']))"
    assert run_script(code).content == "2020-01-02 2 2 1"


def test_runtime_error_names_the_failing_line(run_script):
    assert run_script("x = 1\nprint(x / 0)").content.endswith("In: print(x / 0)")
