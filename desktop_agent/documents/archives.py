"""Reading zip archives, including Office files, with limits on their uncompressed size."""

import io
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import ToolError

MAX_UNCOMPRESSED_BYTES = 1_000_000_000
MAX_MEMBERS = 100_000
_RATIO_EXEMPT_BYTES = 50_000_000
_MAX_RATIO = 200  # documents compress about 20:1, and zip bombs 1000:1
_UTF8_NAME_FLAG = 0x800


def open_archive(data: io.BytesIO) -> zipfile.ZipFile:
    """Open an archive whose members are small enough to read into memory."""
    archive = zipfile.ZipFile(data)
    if _check_uncompressed_size(archive) > max(_RATIO_EXEMPT_BYTES, _MAX_RATIO * len(data.getvalue())):
        raise ToolError(f"it unpacks to over {_MAX_RATIO} times its size, which is the limit. Ask for another copy")
    return archive


def read_member(archive: zipfile.ZipFile, member: str | zipfile.ZipInfo) -> bytes:
    """Unlike `ZipFile.read`, this stops at the member's declared size."""
    info = archive.getinfo(member) if isinstance(member, str) else member
    with archive.open(info) as stream:
        return stream.read(info.file_size + 1)


def parse_xml_bytes(data: bytes) -> Any:
    from lxml import etree

    try:
        return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))
    except etree.XMLSyntaxError as error:
        raise RecursionError if "depth" in str(error) else error from None


def list_members(archive: zipfile.ZipFile) -> list[tuple[str, zipfile.ZipInfo]]:
    """Each file's name and entry. macOS writes UTF-8 names without the flag, and adds a metadata directory."""
    files = []
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        with suppress(UnicodeError):
            name = name if member.flag_bits & _UTF8_NAME_FLAG else name.encode("cp437").decode()
        if not name.endswith("/") and not name.startswith("__MACOSX/"):
            files.append((name, member))
    return files


def extract_archive(file: str, output_directory: str) -> list[str]:
    """Extract the files under their indices (0, 1, 2...), and return their unvalidated names."""
    with zipfile.ZipFile(file) as archive:
        _check_uncompressed_size(archive)
        files = list_members(archive)
        for number, (_, member) in enumerate(files):
            with archive.open(member) as source, Path(output_directory, str(number)).open("wb") as target:
                shutil.copyfileobj(source, target)
    return [name for name, _ in files]


def list_member_names(file: str) -> list[str]:
    with zipfile.ZipFile(file) as archive:
        return [name for name, _ in list_members(archive)]


def _check_uncompressed_size(archive: zipfile.ZipFile) -> int:
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNCOMPRESSED_BYTES or len(archive.infolist()) > MAX_MEMBERS:
        raise ToolError("it unpacks to over 1 GB or 100,000 files, which is the limit. Split it with another program")
    return size
