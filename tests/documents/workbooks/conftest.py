import openpyxl
import pytest
import xlsxwriter

from desktop_agent import ToolResultEvent
from tests.documents.samples import build_zip, read_zip
from tests.support.trees import script

INVOICE_ROWS = [["pen", 2, 3], ["ink", 4, 5], ["pad", 6, 7]]


class WorkbookFixture:
    """book.xlsx in the workspace. Column D of its sheet Sheet1 is qty * price, and sums to 68."""

    def __init__(self, path, agent):
        self.path = path
        self._agent = agent
        self.answer = ""

    def create(self, customize=lambda workbook, sheet: None):
        with xlsxwriter.Workbook(self.path) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, ["item", "qty", "price", "cost"])
            for row_number, row in enumerate(INVOICE_ROWS, start=2):
                sheet.write_row(row_number - 1, 0, row)
                sheet.write_formula(f"D{row_number}", f"=B{row_number}*C{row_number}", None, row[1] * row[2])
            customize(workbook, sheet)

    def run(self, *lines):
        """Run a script, and return its result. `rows` holds the records of the first sheet."""
        code = "\n".join(['rows = table("book.xlsx")', *lines])
        events = list(self._agent(script(code), *["Done."] * 3).stream("Make the change"))
        self.answer = events[-1].content
        return next(event for event in events if isinstance(event, ToolResultEvent))

    def load(self, *, values=False):
        return openpyxl.load_workbook(self.path, data_only=values)

    def read_column(self, letter, *, values=False, sheet="Sheet1"):
        return [cell.value for cell in self.load(values=values)[sheet][letter]][1:]

    def read_parts(self):
        return read_zip(self.path.read_bytes())

    def read_part(self, name):
        return self.read_parts()[f"xl/{name}.xml"].decode()

    def patch_part(self, name, old, new):
        text = self.read_part(name)
        assert old in text
        self.path.write_bytes(build_zip(self.read_parts() | {f"xl/{name}.xml": text.replace(old, new)}))


@pytest.fixture
def invoice(create_agent, directory):
    return WorkbookFixture(directory / "book.xlsx", create_agent)
