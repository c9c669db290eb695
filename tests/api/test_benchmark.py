import re
import shutil

import pytest

from desktop_agent.api import Data
from desktop_agent.api.benchmark import runner
from desktop_agent.api.benchmark.cases import CASES, CaseOutput
from desktop_agent.api.benchmark.fixtures import write_fixture
from desktop_agent.cli import main
from desktop_agent.config import Config
from desktop_agent.core.errors import ModelError
from desktop_agent.models.scripted import ScriptedModel, call
from tests.support.fake_ollama import make_text_chunks

CASES_BY_NAME = {case.name: case for case in CASES}
LETTER = "Dear Ms Varga,\nYour appointment is on Friday at 10:00.\nPlease arrive early on Friday.\nKind regards"
INVOICES = "Vendor,Total\nHarbour Plumbing,184.5\nLinden Print Shop,62\nOkafor Garden Care,310.25\n"
SOLUTIONS = {
    "move files by type": {"moves": {"beach.jpg": "Photos/beach.jpg", "party.jpg": "Photos/party.jpg"}},
    "delete by extension": {"deletions": ["cache.tmp", "upload.tmp"]},
    "append to a list": {"writes": {"shopping.txt": "rice\nsoap\ntea\nlemons"}},
    "sum in a workbook": {"answer": "You spent 186.55."},
    "filter a table": {"writes": {"leeds.csv": "Name,City,Fee\r\nAmara,Leeds,30\r\nChen,Leeds,25\r\n"}},
    "edit a Word file": {"writes": {"letter.docx": LETTER}},
    "find a fact": {"answer": "45 days' notice."},
    "rename by content": {
        "moves": {"scan_01.pdf": "HP-2291.pdf", "scan_02.pdf": "LP-0347.pdf", "scan_03.pdf": "OG-7715.pdf"}
    },
    "extract to a table": {"writes": {"invoices.csv": INVOICES}},
}


@pytest.mark.parametrize("name", CASES_BY_NAME)
def test_check_accepts_solution_and_rejects_no_work_and_side_effects(directory, name):
    def check(answer):
        return case.check(CaseOutput(directory, before, runner._read_files(directory), answer))

    case = CASES_BY_NAME[name]
    solution = SOLUTIONS[name]
    before = runner._write_inputs(case, directory)
    assert not check("Done.")
    for source, destination in solution.get("moves", {}).items():
        (directory / destination).parent.mkdir(exist_ok=True)
        shutil.move(directory / source, directory / destination)
    for path in solution.get("deletions", []):
        (directory / path).unlink()
    for path, text in solution.get("writes", {}).items():
        write_fixture(directory / path, text)
    assert check(solution.get("answer", "Done."))
    (directory / "stray.txt").touch()
    assert not check(solution.get("answer", "Done."))


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([call("write_file", path="shopping.txt", content="rice\nsoap\ntea\nlemons\n"), "Added."], "solved"),
        ([call("write_file", path="shopping.txt", content="rice\nsoap\ntea\nlimes\n"), *["Added."] * 5], "wrong"),
        ([ModelError("The model failed.")], "unfinished"),
    ],
)
async def test_run_case_grades_result_and_leaves_no_records(replies, expected):
    result = await runner.run_case(CASES_BY_NAME["append to a list"], Config(model=ScriptedModel(*replies)))
    assert result.outcome == expected
    with Data() as data:
        assert data.sessions.all() == []
        assert data.undo_store.used == 0


def test_command_prints_each_outcome_and_totals(ollama, capsys):
    ollama.replies = [make_text_chunks("It is 45 days.")]
    assert main(["--benchmark"]) == 0
    output = capsys.readouterr().out
    assert re.search(r"find a fact +solved", output)
    assert "big:8b on this computer; native tool calls" in output
    assert re.search(r"^1 solved, \d wrong, \d unfinished, \d+ seconds$", output, re.MULTILINE)
