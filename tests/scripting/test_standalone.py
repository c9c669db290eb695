"""Scripts that need full Python run in the sandbox, with the script functions."""

import docx

from tests.support.trees import read_texts


def test_functions_work_together_with_docx(run_script, directory):
    code = """
import docx
document = docx.Document()
for row in table('t.csv'):
    document.add_paragraph(f"{row['name']}: {row['sum'] * 2}")
document.save('a.docx')
move('a.docx', 'Out/')
move('old', 'new')
delete('t.csv')
write('n.txt', Path('new/x.txt').read_text() + read('Out/a.docx').strip())
"""
    result = run_script(code, {"t.csv": "name;sum\nAda;1,5\n", "old/x.txt": "x"})
    assert result.ok, result.content
    assert [paragraph.text for paragraph in docx.Document(directory / "Out/a.docx").paragraphs] == ["Ada: 3.0"]
    assert sorted(path.name for path in directory.rglob("*")) == ["Out", "a.docx", "n.txt", "new", "x.txt"]
    assert (directory / "n.txt").read_text() == "xAda: 3.0"


def test_unsupported_feature_reruns_in_full_python(run_script, directory):
    code = "append('log.txt', 'once')\nwith open('b.txt', 'w', encoding='latin-1') as file:\n    file.write('é')"
    assert run_script(code).ok
    assert (directory / "b.txt").read_bytes() == b"\xe9"
    assert (directory / "log.txt").read_text() == "once\n"


def test_missing_module_without_sandbox_names_execute_code(run_script, directory, no_sandbox):
    result = run_script("import docx\ndocx.Document().save('a.docx')")
    assert "execute_code, which the user must approve" in result.content and read_texts(directory) == {}
