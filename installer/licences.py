"""The licences of everything in the app directory, gathered in one place."""

import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

from installer.project import INSTALLER_DIRECTORY

CondaRecord = dict[str, Any]
_LICENCE_FILE = re.compile(r"licen[sc]e|copying|notice|copyright", re.IGNORECASE)


def collect_licences(target: Path, conda_records: list[CondaRecord], site: Path) -> None:
    shutil.copytree(INSTALLER_DIRECTORY / "licences", target)
    rows = []
    for record in conda_records:
        texts = Path(record["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, target / record["name"])
        rows.append((record["name"], record["version"], record["license"], "https://anaconda.org/conda-forge/"))
    for library in (metadata.PathDistribution(path.parent) for path in site.glob("*.dist-info/METADATA")):
        for file in library.files or []:
            if _LICENCE_FILE.search(str(file)) and file.suffix not in (".py", ".pyi", ".js", ".json"):
                copy = target.joinpath(library.name, *file.parts[1:] or file.parts)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(str(file.locate()), copy)
        rows.append((library.name, library.version, _get_licence_name(library), "https://pypi.org/project/"))
    with (target / "README.txt").open("a", encoding="utf-8") as index:
        for name, version, licence, source in sorted(rows, key=lambda row: row[0].lower()):
            index.write(f"\n{name} {version}\n    {licence}\n    {source}{name}\n")


def _get_licence_name(library: metadata.Distribution) -> str:
    fields = library.metadata
    classified = [line.rpartition(" :: ")[2] for line in fields.get_all("Classifier", []) if line.startswith("License")]
    candidates = [
        *fields.get_all("License-Expression", []),
        *classified,
        *fields.get_all("License", []),
        "See its folder",
    ]
    return str(candidates[0]).strip().partition("\n")[0]
