import zipfile

import openpyxl
import pypdfium2
import pytest

from desktop_agent import ResourceLimits
from desktop_agent.scripting.catalog import SCRIPT_FUNCTIONS
from desktop_agent.scripting.functions import tables
from desktop_agent.tools.registry import BUILT_IN_TOOLS
from tests.support.trees import read_texts, script, write_files

pytestmark = pytest.mark.usefixtures("no_sandbox")
PEOPLE = "who;age\nAnn Lee;30\nBo;41\n"
FILES = {
    "a.txt": "Due: 3\n",
    "b.TXT": "Due: 10\nUNPAID",
    "p/v10.md": "paid",
    "p/v2.md": "Due: 3\n",
    "p/deep/c.txt": "c",
    "t.csv": "Day,Kind,N\n2024-01-31,x,1\n2024-01-02,y,5\n2024-02-03,x,2\n",
}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("files('*.txt')", "['a.txt', 'b.TXT']"),
        ("files('*.md')", "[]"),
        ("files('**/*.txt')", "['a.txt', 'b.TXT', 'p/deep/c.txt']"),
        ("files('p'), files('p/*')", "['p/deep/c.txt', 'p/v2.md', 'p/v10.md'] ['p/v2.md', 'p/v10.md']"),
        ("max(files('*.txt'), key=size), max(folders(), key=size), size('p')", "b.TXT p 12"),
        ("sum(map(size, filter(exists, ['a.txt', 'no.txt'])))", "7"),
        ("[kind(f) for f in ('a.JPG', 'a.zip', 'a.pdf', 'a')]", "['Pictures', 'Archives', 'Documents', 'Other']"),
        (
            "dated('IMG_20210204_1.jpg'), dated('Brief 4.2.2021.odt'), dated('b 2021-02.pdf')",
            "2021-02-04 " * 2 + "2021-02-01",
        ),
        ("field('a.txt', 'Due'), total('*.txt', 'Due')", "3 13"),
        ("total('t.csv', 'n', by='month'), column('t.csv', 'kind')", "{'2024-01': 6, '2024-02': 2} ['x', 'y', 'x']"),
        ("query_tables(\"SELECT SUM(n) AS n FROM t WHERE kind = 'X'\")", "[{'n': 3}]"),
        ("duplicates(['a', 'B', 'b ', '', '']), len(duplicates()), len(unique('t.csv', 'kind'))", "['B'] 1 2"),
        ("search('paid'), search('unpaid')", "['p/v10.md'] ['b.TXT']"),
        ("numbers('2020-01-05 9:30 A4 paper, 3 packs, 12,50 EUR, -2 back')", "[3, 12.5, -2]"),
        ("differences('a.txt', 'p/v10.md')", "Only in a.txt: Due: 3"),
    ],
)
def test_function_returns_expected_value(run_script, expression, expected):
    assert run_script(f"print({expression})", FILES).content.splitlines()[0] == expected


def test_every_function_has_a_description_and_needs_existing_tools():
    assert all(
        item.description and item.tools and item.tools <= BUILT_IN_TOOLS.keys() for item in SCRIPT_FUNCTIONS.values()
    )


def test_pattern_never_reaches_into_subdirectories(run_script, directory):
    result = run_script("delete('*.md')", FILES)
    assert read_texts(directory) == FILES and "'**/*.md' includes subfolders" in result.content


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("update('p.csv', 'ann', 'AGE', '31')", "who;age\nAnn Lee;31\nBo;41\n"),
        ("remove('p.csv', 'Bo')", "who;age\nAnn Lee;30\n"),
        ("remove('p.csv', 'age', 30)", "who;age\nBo;41\n"),
        ("append('p.csv', {'age': 3, 'who': 'Cy'})", PEOPLE + "Cy;3\n"),
    ],
)
def test_table_edit_keeps_the_separator(run_script, directory, code, expected):
    run_script(code, {"p.csv": PEOPLE})
    assert read_texts(directory) == {"p.csv": expected}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("update('p.csv', 'Zed', 'age', 1)", "No row of p.csv has 'Zed'"),
        ("update('p.csv', 'Bo', 'size', 1)", "There is no column 'size'"),
        ("append('p.csv', ['Al', 1])\nappend('p.csv', {'x': 1})", "no column 'x'"),
        ("replace('p.csv', '1', '2')", "part of longer numbers"),
        ("make_zip('p.csv', 'a.zip')", "first argument of make_zip"),
        ("print(table('p'))", "Did you mean p.csv"),
        ("print(dated('04-02-2021.pdf'))", "has no date"),
    ],
)
def test_invalid_call_fails_and_changes_nothing(run_script, directory, code, message):
    result = run_script(code, {"p.csv": PEOPLE})
    assert not result.ok and message in result.content
    assert read_texts(directory) == {"p.csv": PEOPLE}


@pytest.mark.parametrize(("code", "tool"), [("remove('p.csv', 'Bo')", "delete_file"), ("read('p.csv')", "edit_file")])
def test_function_is_absent_without_its_tools(run_script, code, tool):
    assert "NameError" in run_script(code, {"p.csv": PEOPLE}, tools=[tool]).content


def test_lines_are_added_removed_and_merged(run_script, directory):
    code = "prepend('a.txt', 'z')\nremove('a.txt', 'tea')\nappend('a.txt', 'end')\nmerge(['a.txt', 'b.txt'], 'c.txt')"
    run_script(code, {"a.txt": "tea\nmilk tea\n", "b.txt": "b"})
    assert read_texts(directory)["c.txt"] == "z\nmilk tea\nend\nb\n"


def test_pdfs_are_merged_by_pages(run_script, directory):
    run_script("write('1.pdf', 'one')\nwrite('2.pdf', 'two')\nmerge(files('*.pdf'), 'all.pdf')")
    with pypdfium2.PdfDocument(directory / "all.pdf") as merged:
        assert [page.get_textpage().get_text_bounded().split()[0] for page in merged] == ["one", "two"]


def test_sums_become_table_chart_and_archive(run_script, directory):
    code = (
        "sums = total('t.csv', 'n', by='kind')\nwrite('s.csv', sums, columns=['Kind', 'Sum'])\n"
        "copy('s.csv', 's.xlsx')\nchart('s.png', sums)\nmake_zip('s.zip', ['s.xlsx', 's.png'])"
    )
    run_script(code, {"t.csv": FILES["t.csv"]})
    assert list(openpyxl.load_workbook(directory / "s.xlsx").active.values) == [("Kind", "Sum"), ("x", 3), ("y", 5)]
    with zipfile.ZipFile(directory / "s.zip") as archive:
        assert archive.read("s.png")[1:4] == b"PNG"


def test_template_is_filled_in_one_pass(run_script):
    code = "fill('t.txt', 'o.txt', {'first_name': '{{n}}!', 'N': 2})\ncopy('o.txt', 'o.docx')\nprint(read('o.docx'))"
    assert run_script(code, {"t.txt": "Hi {First name}, {{n}}"}).content.startswith("Hi {{n}}!, 2")


def test_moves_apply_in_order(run_script, directory):
    code = "for f in files('*.md'):\n    move(f, str(len(files('*.md'))) + '.txt')\nmove('a', 'z')\nmove('a/b', 'z/b')"
    run_script(code, {"a.md": "a", "b.md": "b", "a/b/c.md": "x"})
    assert read_texts(directory) == {"2.txt": "a", "1.txt": "b", "z/b/c.md": "x"}


def test_rows_appended_in_a_loop_are_written_twice(run_script, directory, monkeypatch):
    calls = []
    append_content = tables.append_content
    monkeypatch.setattr(tables, "append_content", lambda *args: calls.append(append_content(*args)))
    run_script("for n in range(50):\n    append('p.csv', [read('n.md'), n])", {"p.csv": PEOPLE, "n.md": "Al"})
    assert len(calls) == 2
    assert read_texts(directory)["p.csv"] == PEOPLE + "".join(f"Al;{n}\n" for n in range(50))


@pytest.mark.parametrize(
    "count", ["len(table('./p.csv'))", "len(table('*.csv'))", "open('p.csv').read().count(';') - 1"]
)
def test_script_sees_buffered_rows(run_script, count):
    code = (
        "append('p.csv', 'Al,1')\nappend('p.csv', {'who': 'Jo'})\n"
        "with open('p.csv', 'a') as f:\n    f.write('Di;3\\n')\n"
        f"print({count})"
    )
    assert run_script(code, {"p.csv": PEOPLE}).content.startswith("5\n")


def test_script_cannot_read_outside_the_workspace(run_script, directory):
    write_files(directory.parent, {"secret.txt": "hidden"})
    for code in (
        "read('../secret.txt')",
        "open('../secret.txt').read()",
        f"open('{directory.parent}/secret.txt').read()",
    ):
        assert "hidden" not in run_script(f"print({code})").content
    assert "There is no subprocess here" in run_script("import subprocess\nsubprocess.run('ls')").content


def test_endless_script_is_stopped(run_script):
    assert "TimeoutError" in run_script("while True: pass", limits=ResourceLimits(timeout_seconds=0.2)).content
    assert "printed too much" in run_script("while True: print('x' * 9999)").content


@pytest.mark.parametrize("listing", ["files()", "sorted(os.listdir('.'))"])
def test_unreadable_files_are_skipped_reported_and_left_alone(create_agent, directory, listing):
    write_files(
        directory, {"a.txt": "keep", "b.pdf": "%PDF broken", "c.txt": "old", "d.pdf": "%PDF broken", "e.docx": "no zip"}
    )
    code = f"for f in {listing}:\n    print(f)\n    if 'keep' not in read(f):\n        delete(f)"
    assistant = create_agent(script(code), "ok")
    answer = list(assistant.stream("Delete the old ones"))[-1]
    assert assistant.model.last_result.startswith("a.txt\nc.txt\n3 files could not be read")
    assert sorted(read_texts(directory)) == ["a.txt", "b.pdf", "d.pdf", "e.docx"]
    assert sorted(answer.unread) == ["b.pdf", "d.pdf", "e.docx"]


@pytest.mark.parametrize("code", ["print(read('b.pdf'))", "print([read(f) for f in files('*.pdf')])"])
def test_script_fails_if_no_readable_file_remains(run_script, code):
    result = run_script(code, {"a.txt": "a", "b.pdf": "%PDF broken"})
    assert not result.ok and "b.pdf could not be read" in result.content


def test_sorted_and_edited_rows_keep_their_formatting(run_script, directory):
    book = openpyxl.Workbook()
    for row in (["name", "n"], ["a", 2], ["b", 1]):
        book.active.append(row)
    book.active["B3"].number_format = "0.000"
    book.save(directory / "t.xlsx")
    code = (
        "rows = sorted(table('t.xlsx'), key=lambda r: r['n'])\nfor r in rows:\n    r.update(name='x', n=r['n'] + 5)\n"
    )
    run_script(code + "write('t.xlsx', rows)")
    cell = openpyxl.load_workbook(directory / "t.xlsx").active["B2"]
    assert (cell.value, cell.number_format) == (6, "0.000")
