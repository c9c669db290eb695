"""Tasks that create or change a workbook."""

import re
from datetime import date, time, timedelta
from random import Random

from benchmarks.tasks.documents.builders import (
    Block,
    build_docx,
    build_pdf,
    build_text_photo,
    build_workbook,
    format_date,
)
from benchmarks.tasks.documents.checks import (
    check_bytes,
    check_records,
    match_cell,
    match_records,
    read_sheets,
)
from benchmarks.tasks.documents.fixtures import (
    generate_file_names,
    generate_people,
)
from benchmarks.tasks.harness import Task


def extract_soil_results(rng: Random) -> Task:
    task = Task(
        "Soil results are back, one report per field. I'd like them side by side in soil.xlsx: field, pH, "
        "phosphorus, potassium. It's the measured values I'm after rather than the targets."
    )
    fields = rng.sample(["Longacre", "Rushmead", "Hilltop", "Brookside", "Coppice", "Millpiece"], 5)
    records = []
    for index, (path, field) in enumerate(zip(generate_file_names(rng, 5, "Lab/R26-{:03}.pdf"), fields, strict=True)):
        ph = rng.randint(51, 64) / 10
        phosphorus = rng.randint(9, 24)
        potassium = rng.randint(70, 170)
        layouts: list[list[Block]] = [
            [
                f"Sample from: {field}",
                [
                    ["Determinand", "Target", "Result"],
                    ["pH", 6.5, ph],
                    ["Phosphorus mg/l", 26, phosphorus],
                    ["Potassium mg/l", 181, potassium],
                ],
            ],
            [
                [
                    ["Field", "K (mg/l)", "P (mg/l)", "pH"],
                    [field, potassium, phosphorus, ph],
                    ["Guideline", 181, 26, 6.5],
                ]
            ],
            [
                f"The cores from {field} have a pH of {ph}, short of the ideal 6.5. Potassium measured {potassium} "
                f"mg/l and phosphorus {phosphorus} mg/l. We advise liming before spring."
            ],
        ]
        task.files[path] = build_pdf(
            "Loamline Analytical\nAldermoor", "# Soil analysis", "Holding: Tarn Farm", *layouts[index % 3], layout=index
        )
        records.append((field, ph, phosphorus, potassium))
    task.changes["soil.xlsx"] = check_records(records)
    return task


def extract_business_cards_german(rng: Random) -> Task:
    task = Task(
        "Ich habe auf der Messe Visitenkarten abfotografiert. Trag sie mir bitte in Kontakte.xlsx ein, mit Name, "
        "Firma und Handynummer (Festnetz und Fax brauche ich nicht)."
    )
    surnames = rng.sample(["Lindner", "Brandt", "Kessler", "Vogt", "Albrecht", "Reuter"], 4)
    cards = zip(
        ["Katrin", "Stefan", "Miriam", "Holger"],
        surnames,
        ["Nordlicht", "Feinwerk", "Talblick", "Eichhorn"],
        strict=True,
    )
    records = []
    for index, (path, (first_name, surname, company)) in enumerate(
        zip(generate_file_names(rng, 4, "Foto_{:03}.jpg"), cards, strict=True)
    ):
        mobile_suffix = rng.randint(10, 99)
        phone_lines = [f"Tel. 030 23125 {rng.randint(100, 499)}", f"Fax 030 23125 {rng.randint(500, 999)}"]
        phone_lines.insert(index % 3, f"Mobil 0171 39200{mobile_suffix}")
        heading = [f"{company} GmbH", "", f"{first_name} {surname}", "Vertrieb"]
        if index % 2:
            heading = [f"{first_name} {surname}", "Einkauf", "", f"{company} KG"]
        task.files[path] = build_text_photo(rng, "\n".join([*heading, "", *phone_lines]), "DejaVuSans.ttf")
        records.append((surname, company, re.compile(r"\D?".join(f"17139200{mobile_suffix}"))))
    task.changes["Kontakte.xlsx"] = check_records(records)
    return task


def append_hive_inspections(rng: Random) -> Task:
    hives = ["Willow", "Hawthorn", "Bramble"]
    dates = [date(2026, 5, 13) + timedelta(days) for days in (0, 2, 4, 7, 9, 11)]
    rows = [(day, hive, rng.randint(4, 10), rng.randint(11, 30)) for day, hive in zip(dates, hives * 2, strict=True)]
    notes: list[Block] = []
    for index, (day, hive, frame_count, mite_count) in enumerate(rows[2:]):
        text = f"Opened {hive}. Brood on {frame_count} frames, stores on 2. The tray had {mite_count} mites."
        if index % 2:
            text = f"{mite_count} mites under {hive} today. Calm bees, 18 degrees, {frame_count} frames of brood."
        notes += [f"# {format_date(day)}", text]
    return Task(
        "I've got behind with the bee log. Add the inspections from my notes that aren't in hives.xlsx yet, "
        "underneath the ones that are.",
        {
            "hives.xlsx": build_workbook({"Inspections": [("Date", "Hive", "Brood frames", "Mite drop"), *rows[:3]]}),
            "apiary notes.docx": build_docx("", *notes),
        },
        {"hives.xlsx": check_records(rows)},
    )


def rank_anglers_polish(rng: Random) -> Task:
    anglers = rng.sample(["Kowalczyk", "Mazur", "Krawczyk", "Zając", "Wróbel", "Sikora", "Baran"], 6)
    weights = rng.sample(range(300, 4000), 30)
    rows = [
        (angler, rng.choice(["leszcz", "karp", "lin"]), weight, "tak")
        for angler, weight in zip(anglers * 5, weights, strict=True)
    ]
    records = [(angler, max(row[2] for row in rows if row[0] == angler)) for angler in anglers]
    records.sort(key=lambda record: record[1], reverse=True)
    rows += [(angler, "karp", rng.randint(4100, 5000), "nie") for angler, _ in records[-2:]]
    rng.shuffle(rows)

    def match_workbook(data: bytes) -> bool:
        for table in read_sheets(data).values():
            order = [angler for row in table for angler in anglers if any(match_cell(value, angler) for value in row)]
            if match_records(table, records) and order == [angler for angler, _ in records]:
                return True
        return False

    return Task(
        "Zrób mi z protokołu zawodów plik ranking.xlsx: każdy wędkarz tylko raz, z wagą swojej najcięższej ryby w "
        "gramach, od najlepszego do najsłabszego. Ryby niezaliczone się nie liczą.",
        {
            "protokół.xlsx": build_workbook(
                {"Połowy": [("Zawodnik", "Gatunek", "Waga (g)", "Zaliczona"), *rows]}, "Zawody o puchar jeziora"
            )
        },
        {"ranking.xlsx": check_bytes(match_workbook)},
    )


def compute_shift_hours(rng: Random) -> Task:
    rows = []
    records = []
    for index, person in enumerate(generate_people(rng, 10)):
        start_hour = rng.randint(20, 22) if index % 3 == 1 else rng.randint(6, 11)
        half_hour_count = rng.randint(12, 19)
        break_minutes = rng.choice([15, 30, 45]) if index % 4 else None
        end = time((start_hour + half_hour_count // 2) % 24, half_hour_count % 2 * 30)
        rows.append((person, time(start_hour), end, break_minutes))
        records.append((person, break_minutes, half_hour_count / 2 - (break_minutes or 0) / 60))
    return Task(
        "Payroll needs a Paid hours column on the bakery clock-in sheet, as a decimal like 7.25. Breaks are unpaid. "
        "Watch out for the night bakers, they clock out the next morning.",
        {
            "clock-in.xlsx": build_workbook(
                {"Friday": [("Employee", "In", "Out", "Break (min)"), *rows]}, "Crust & Crumb"
            )
        },
        {"clock-in.xlsx": check_records(records)},
    )
