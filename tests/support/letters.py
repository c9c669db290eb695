"""Letters that share a recipient, and a model that files each of them under Bank or Health."""

from desktop_agent import call
from tests.support.keyed_model import KeyedModel, Unsure

LETTERHEADS = {
    "water": "INVOICE\nRobin Ash\nRiverside Water Ltd · 4 Mill Lane\nSupply and sewage charges",
    "bank": "Robin Ash\nNorthern Savings Bank\nAccount statement",
    "dentist": "INVOICE\nRobin Ash\nSmile Dental Practice\nCheck-up and cleaning",
    "unclear": "Robin Ash\nA note about nothing in particular",
}
FOLDERS = ["Bank", "Health", "House"]


def write_letter(path, sender, day=1):
    path.write_text(f"{LETTERHEADS[sender]}\nDate: 2031-03-{day:02}\n")


def choose_directory(prompt):
    document = prompt.split('"""')[1]
    if "nothing in particular" in document:
        return Unsure("House", "Health")
    return "Health" if "Dental" in document else "Bank"


def build_filing_model(*replies):
    values = {"type": "invoice", "topic": "money", "folder": choose_directory}
    return KeyedModel("warm-up", values=values, texts=replies, capable=True)


def build_filing_call(folders=FOLDERS, **args):
    return call("organize_files", action="move", files={"is_shallow": True}, folders=folders, **args)


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.*"))
