import os
import sys
from unicodedata import normalize

import pytest

from desktop_agent.routines.triggers import Arrival
from tests.support.trees import read_texts

pytestmark = pytest.mark.usefixtures("no_sandbox")


@pytest.mark.parametrize("pattern_form", ["NFC", "NFD"])
def test_glob_matches_both_normalization_forms(run_script, pattern_form):
    files = {normalize("NFC", "Müller 1.txt"): "a", normalize("NFD", "Müller 2.txt"): "b", "Muller 3.txt": "c"}
    pattern = normalize(pattern_form, "Müller*")
    assert run_script(f"print([read(path) for path in files({pattern!r})])", files).content.count("'") == 4
    assert [Arrival(pattern=pattern).matches(name) for name in files] == [True, True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject undecodable file names")
@pytest.mark.parametrize(
    "code",
    [
        "move(files('*.txt'), 'out/')",
        "for p in files(): move(p, 'out/' + p)",
        "import os\nfor p in os.listdir('.'): os.rename(p, 'out/' + p)",
        "import shutil, glob\nfor p in glob.glob('*.txt'): shutil.move(p, 'out/' + p)",
        "from pathlib import Path\nfor p in list(Path('.').iterdir()): move(p, 'out/' + p.name)",
        "import os\nfor p in list(os.walk('.'))[0][2]: move_file(p, 'out/' + p)",
        "import os\nfor p in os.listdir('.'):\n    write('out/' + p, open(p).read())\n    os.remove(p)",
    ],
)
def test_undecodable_name_keeps_its_bytes_when_moved(run_script, directory, code):
    name = os.fsdecode(b"caf\xe9.txt")
    result = run_script(code, {name: "a", "b.txt": "b"})
    assert result.ok, result.content
    assert {path: text.strip() for path, text in read_texts(directory).items()} == {
        f"out/{name}": "a",
        "out/b.txt": "b",
    }
