"""Creating and extracting zip files."""

import io
import os
import time
import zipfile

from desktop_agent.workspace.archives import save_archive, unpack_archive
from tests.support.documents import create_workspace, read_parts
from tests.support.trees import write_files


def test_empty_directory_survives_zip_and_unzip(directory):
    write_files(directory, {"docs/a.txt": "a"})
    (directory / "docs/drafts/empty").mkdir(parents=True)
    workspace = create_workspace(directory)
    save_archive(workspace, "docs.zip", ["docs"])
    assert list(read_parts(workspace.read_bytes("docs.zip"))) == ["docs/a.txt", "docs/drafts/empty/"]
    unpack_archive(workspace, "docs.zip", "copy")
    assert workspace.find("copy/docs/drafts/empty")[1].kind == "folder"


def test_link_is_stored_as_its_file_or_reported(directory):
    write_files(directory, {"docs/a.txt": "a", "../outside.txt": "outside"})
    for name, target in {"inner": "a.txt", "outer": "../../outside.txt", "dangling": "missing", "parent": ".."}.items():
        (directory / "docs" / name).symlink_to(target)
    workspace = create_workspace(directory)
    save_archive(workspace, "docs.zip", ["docs"])
    assert read_parts(workspace.read_bytes("docs.zip")) == {"docs/a.txt": b"a", "docs/inner": b"a"}
    assert "docs/dangling, docs/outer, docs/parent" in next(iter(workspace.user_warnings))


def test_copied_file_keeps_time_and_mode(directory):
    write_files(directory, {"run.sh": "echo"})
    (directory / "run.sh").chmod(0o755)
    os.utime(directory / "run.sh", (0, time.mktime((2020, 5, 6, 7, 8, 10, 0, 0, -1))))
    workspace = create_workspace(directory)
    workspace.copy("run.sh", "copy.sh")
    save_archive(workspace, "a.zip", ["copy.sh"])
    (member,) = zipfile.ZipFile(io.BytesIO(workspace.read_bytes("a.zip"))).infolist()
    assert member.date_time == (2020, 5, 6, 7, 8, 10)
    assert member.external_attr >> 16 & 0o777 == (directory / "run.sh").stat().st_mode & 0o777
