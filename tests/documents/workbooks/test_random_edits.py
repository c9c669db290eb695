"""Random edits of generated workbooks. LibreOffice recalculates each result, and a list of dicts models the records."""

import io
import pickle
import random
import re
import subprocess

import openpyxl
import pytest
import xlsxwriter
from PIL import Image

from desktop_agent.documents.editors.tables import edit_workbook
from desktop_agent.documents.readers.registry import read_table
from desktop_agent.documents.tables import edits
from desktop_agent.documents.tables.table import Table
from tests.documents.samples import build_zip, read_zip
from tests.support.platforms import require_libreoffice

SEEDS = range(16)
KINDS = ["food", "rent", "travel"]
RATE = 0.25
EDITABLE_PARTS = re.compile(r"worksheets/sheet[12]\.xml|workbook\.xml$|chart|rawing|comments|tables/|sharedStrings")


def create_record(generator, name):
    quantity = generator.randint(1, 9)
    return {
        "Item": name,
        "Spare": "x",
        "Kind": generator.choice(KINDS),
        "Qty": quantity,
        "Price": generator.randint(1, 999) / 4,
    }


def create_workbook(path, generator):
    """Return the records. The first one has a comment, and Summary!B4 refers to its price."""
    records = [create_record(generator, f"item {index}") for index in range(generator.randint(5, 9))]
    header = generator.choice([1, 3])
    first, last = header + 1, header + len(records)
    name = generator.choice(["Costs", "Bob's costs"])
    prefix = "'" + name.replace("'", "''") + "'!"
    columns = [*records[0], "Cost", "Balance", "Share"]
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet(name)
        summary = workbook.add_worksheet("Summary")
        if header > 1:
            sheet.write("A1", "Budget")
        sheet.write_row(header - 1, 0, columns)
        is_table = generator.random() < 0.5
        if is_table:
            options = {"name": "Costs", "columns": [{"header": column} for column in columns]}
            sheet.add_table(f"A{header}:H{last}", options)
        for row, record in enumerate(records, start=first):
            balance = f"=F{row}" if row == first else f"=G{row - 1}+F{row}"
            share = f"=ROUND(F{row}/SUM($F${first}:$F${last}),4)"
            sheet.write_row(row - 1, 0, [*record.values(), f"=D{row}*E{row}*(1+Rate)", balance, share])
        if generator.random() < 0.5:
            sheet.write_row(last, 0, ["Total", None, None, None, None, f"=SUM(F{first}:F{last})"])
        workbook.define_name("Rate", "=Summary!$B$1")
        workbook.define_name("AllCosts", f"={prefix}$F${first}:$F${last}")
        food = f'=SUMIF({prefix}C{first}:C{last},"food",{prefix}F{first}:F{last})'
        quantity = "=SUM(Costs[Qty])" if is_table else f"=SUM({prefix}D:D)"
        summary.write_column("B1", [RATE, "=SUM(AllCosts)", food, f"={prefix}E{first}", quantity])
        summary.write_column("A1", ["Rate", "Total", "Food", "First price", "Quantity"])
        sheet.write_comment(f"A{first}", "first")
        sheet.data_validation(f"C{first}:C{last}", {"validate": "list", "source": KINDS})
        chart = workbook.add_chart({"type": "column"})
        chart.add_series({"values": f"={prefix}$F${first}:$F${last}"})
        summary.insert_chart("D2", chart)
        image = io.BytesIO()
        Image.new("RGB", (9, 9)).save(image, "PNG")
        notes = workbook.add_worksheet("Notes")
        notes.insert_image("A1", "logo.png", {"image_data": image})
        notes.write("C1", "unrelated")
    return dict(zip(range(first, last + 1), records, strict=True))


def choose_edits(generator, records):
    """Return random edits, and apply them to `records`, whose keys are the row numbers that edits use."""
    chosen = []
    appended_count = 0
    protected_row = min(records)
    column_edits = [
        edits.AddColumn("Twice", edits.Formula("=[Cost]*2")),
        edits.DeleteColumn("Spare"),
        edits.RenameColumn("Share", "Part [%]"),
        edits.ReorderColumns(["Price", "Qty"]),
    ]
    for operation in generator.choices(["set", "append", "delete", "reorder", "column"], k=6):
        row = generator.choice(list(records))
        if operation == "set":
            records[row]["Qty"] = generator.randint(10, 99)
            chosen.append(edits.SetCell(row, "Qty", records[row]["Qty"]))
        elif operation == "append":
            appended_count += 1
            record = records[-appended_count] = create_record(generator, f"new <{appended_count}> & more")
            chosen.append(edits.AppendRows([{name: record[name] for name in record if name != "Spare"}]))
        elif operation == "delete" and row not in (protected_row, next(iter(records))) and len(records) > 3:
            del records[row]
            chosen.append(edits.DeleteRows([row]))
        elif operation == "reorder":
            order = generator.sample(list(records), len(records))
            for key in order:
                records[key] = records.pop(key)
            chosen.append(edits.ReorderRows(order))
        elif operation == "column" and column_edits:
            chosen.append(column_edits.pop(generator.randrange(len(column_edits))))
    return chosen


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Return the output directory, and the expected records by seed."""
    directory = tmp_path_factory.mktemp("random_edits")
    expected = {}
    for seed in SEEDS:
        generator = random.Random(seed)
        source, edited = directory / f"source{seed}.xlsx", directory / f"edited{seed}.xlsx"
        expected[seed] = create_workbook(source, generator)
        edit_workbook(str(edited), str(source), pickle.dumps(choose_edits(generator, expected[seed])), None, None)
    return directory, expected


@pytest.fixture(scope="module")
def oracle_directory(cases):
    """Return a directory with the edited workbooks, recalculated by LibreOffice without their stored values."""
    require_libreoffice()
    directory, _ = cases
    for seed in SEEDS:
        parts = read_zip((directory / f"edited{seed}.xlsx").read_bytes())
        parts = {name: re.sub(rb"</f><v>[^<]*</v>", b"</f>", data) for name, data in parts.items()}
        (directory / f"bare{seed}.xlsx").write_bytes(build_zip(parts))
    profile = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "oracle"]
    subprocess.run([*command, *(f"bare{seed}.xlsx" for seed in SEEDS)], cwd=directory, check=True, timeout=300)
    return directory / "oracle"


def read_stored_values(path):
    sheets = openpyxl.load_workbook(path, data_only=True).worksheets
    cells = (cell for sheet in sheets for row in sheet.iter_rows() for cell in row if cell.value is not None)
    return {f"{cell.parent.title}!{cell.coordinate}": cell.value for cell in cells}


@pytest.mark.parametrize("seed", SEEDS)
def test_stored_values_equal_libreoffice_results(cases, oracle_directory, seed):
    directory, _ = cases
    oracle = read_stored_values(oracle_directory / f"bare{seed}.xlsx")
    assert read_stored_values(directory / f"edited{seed}.xlsx") == pytest.approx(oracle)


@pytest.mark.parametrize("seed", SEEDS)
def test_records_and_references_match_model(cases, seed):
    directory, expected = cases
    path = directory / f"edited{seed}.xlsx"
    records = list(expected[seed].values())
    costs = [record["Qty"] * record["Price"] * (1 + RATE) for record in records]
    table = Table(**read_table(str(path), ".xlsx", None, None))
    assert table.column("Item") == [record["Item"] for record in records]
    assert table.column("Cost") == pytest.approx(costs)
    assert table.column("Balance") == pytest.approx([sum(costs[: index + 1]) for index in range(len(costs))])
    first_index = table.column("Item").index("item 0")
    food = sum(cost for cost, record in zip(costs, records, strict=True) if record["Kind"] == "food")
    summary = [sum(costs), food, records[first_index]["Price"], sum(record["Qty"] for record in records)]
    values = read_stored_values(path)
    assert [values[f"Summary!B{row}"] for row in range(2, 6)] == pytest.approx(summary)
    sheet = openpyxl.load_workbook(path).worksheets[0]
    assert sheet.cell(table.row_numbers[first_index], 1).comment.text == "first"
    (validation,) = sheet.data_validations.dataValidation
    assert [row for area in validation.sqref for row in range(area.min_row, area.max_row + 1)] == table.row_numbers
    chart = read_zip(path.read_bytes())["xl/charts/chart1.xml"].decode()
    assert list(map(float, re.findall(r"<c:v>(.*?)</c:v>", chart))) == pytest.approx(costs)


@pytest.mark.parametrize("seed", SEEDS)
def test_untouched_parts_are_byte_identical(cases, seed):
    directory, _ = cases
    before, after = (read_zip((directory / f"{name}{seed}.xlsx").read_bytes()) for name in ("source", "edited"))
    assert before.keys() == after.keys()
    assert [name for name in before if before[name] != after[name] and not EDITABLE_PARTS.search(name)] == []
