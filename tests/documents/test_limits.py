"""Bombs, deep nesting and files past the limits are refused with a remedy, in an app whose memory is capped."""

import json
import re
import struct
import subprocess
import sys
import zlib

import pytest

from desktop_agent import call
from desktop_agent.documents import worker
from tests.documents.samples import build_docx, build_workbook, build_zip, read_zip, serialize_document
from tests.support.trees import write_files

MEMORY_LIMITED_SCRIPT = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1500 << 20, 1500 << 20))
from desktop_agent import Agent, ScriptedModel, ToolResultEvent, call
model = ScriptedModel([call("run_script", code=code) for code in sys.argv[2:]], "Done.", "Done.")
with Agent(model=model, workspace=sys.argv[1], confirm=False) as agent:
    results = [event.content for event in agent.stream("Look") if isinstance(event, ToolResultEvent)]
print(json.dumps([results, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])]))
"""


def build_zip_bomb(members, name, megabytes, declared_size=None):
    """An archive whose last member really unpacks to that many spaces. It may claim another size."""
    compressor = zlib.compressobj(wbits=-15)
    compressed = (
        compressor.compress(b" " * 1_000_000) + compressor.flush(zlib.Z_FULL_FLUSH)
    ) * megabytes + compressor.flush()
    data = bytearray(
        build_zip({key: value for key, value in members.items() if key != name} | {name: compressed}, method=0)
    )
    for method_offset in (data.rindex(b"PK\3\4") + 8, data.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H", data, method_offset, 8)
        struct.pack_into("<I", data, method_offset + 14, declared_size or megabytes * 1_000_000)
    return bytes(data)


@pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's cap and measure of memory")
def test_readers_oversized_input_is_rejected_in_bounded_memory(directory, monkeypatch):
    monkeypatch.setenv("MALLOC_ARENA_MAX", "2")  # or each thread reserves addresses that count against the cap
    book, sheet = read_zip(serialize_document(build_workbook(["a"], [1]))), "xl/worksheets/sheet1.xml"
    corners, nested = build_workbook(["a"]), b""
    corners.active["XFD1048576"] = 1
    for _ in range(100):
        nested = build_zip({"inner.zip": nested})
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(12))
    mail = "Content-Type: message/rfc822\n\n" * 2000 + "Hello"
    ratio, size, deep, damaged = "200 times.*Ask for", "over 1 GB.*Split it", "too deeply.*save a new", "damaged.*save"
    cases = {
        "unzip('big.zip')": (build_zip_bomb({}, "a.txt", 3000), size),
        "read('dense.zip')": (build_zip_bomb({}, "a.txt", 900), ratio),
        "unzip('lying.zip')": (build_zip_bomb({}, "a.txt", 3000, declared_size=99), damaged),
        "read('big.docx')": (build_zip_bomb({}, "word/document.xml", 3000), size),
        "read('dense.docx')": (build_zip_bomb({}, "word/document.xml", 900), ratio),
        "read('lying.docx')": (build_zip_bomb({}, "word/document.xml", 3000, declared_size=99), damaged),
        "replace('edit.docx', 'a', 'b')": (build_zip_bomb({}, "word/document.xml", 900), ratio),
        "read('dense.pptx')": (build_zip_bomb({}, "ppt/presentation.xml", 900), ratio),
        "table('dense.xlsx')": (build_zip_bomb(book, sheet, 900), ratio),
        "table('lying.xlsx')": (build_zip_bomb(book, sheet, 3000, declared_size=99), damaged),
        "table('corners.xlsx')": (serialize_document(corners), "2 GB.*Split it"),
        "print(read('holder.zip'))": (build_zip({"a.docx": build_zip_bomb({}, "word/document.xml", 900)}), ratio),
        "print(read('nested.zip'))": (nested, "Unpack it first"),
        "read('laughs.docx')": (build_zip({"word/document.xml": f"<!DOCTYPE a [{entities}]><a>&e11;</a>"}), damaged),
        "read('deep.docx')": (build_docx("<w:sdt>" * 5000 + "</w:sdt>" * 5000), deep),
        "table('deep.json')": ("[" * 200_000, deep),
        "read('deep.eml')": (mail, deep),
        "field('deep.html', 'Total')": ("<div>" * 100_000 + "Total: 5", deep),
        "table('cut.json')": ('[{"a": 1},', "line 1.*Mend it"),
        "read('huge.txt')": ("", "over 200 MB.*Search it"),
        "total('huge.csv', 'a')": ("", "over 200 MB.*Search it"),
        "read('huge.pdf')": ("", size),
    }
    for script, (content, _) in cases.items():
        write_files(directory, {(name := script.split("'")[1]): content})
        if not content:
            with (directory / name).open("wb") as stream:
                stream.truncate(3 << 30)
    results, peak_kb = json.loads(
        subprocess.check_output([sys.executable, "-c", MEMORY_LIMITED_SCRIPT, directory, *cases, "(" * 5000])
    )
    for (script, (_, message)), result in zip(cases.items(), results[:-1], strict=True):
        assert re.search(message, result), (script, result)
    assert peak_kb < 300_000 and len(list(directory.iterdir())) == len(cases)


@pytest.mark.parametrize(
    ("limit", "value", "expected"), [("TIMEOUT_SECONDS", 0.1, "seconds"), ("MAX_MEMORY_BYTES", 1 << 20, "of memory")]
)
def test_worker_exceeded_limit_kills_process_and_next_call_succeeds(
    run_tool_calls, directory, monkeypatch, limit, value, expected
):
    write_files(directory, {"slow.html": "<p>x</p>" * 500_000, "fine.html": "<p>fine</p>"})
    with monkeypatch.context() as strict:
        strict.setattr(worker, limit, value)
        assert f"{expected}, which is the limit. Split it" in run_tool_calls(call("read_file", path="slow.html"))
    assert run_tool_calls(call("read_file", path="fine.html")) == "fine"
