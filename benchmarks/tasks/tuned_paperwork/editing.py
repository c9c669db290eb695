"""Tasks that edit or assemble Word files and PDFs."""

import re
from datetime import date, timedelta
from io import BytesIO
from random import Random

import docx

from benchmarks.tasks.documents.builders import (
    PAGE_BREAK,
    Block,
    build_csv,
    build_docx,
    build_pdf,
    format_date,
)
from benchmarks.tasks.documents.checks import (
    check_bytes,
    check_docx,
    check_pdf_pages,
    normalize_text,
    read_docx_text,
    read_pdf_pages,
)
from benchmarks.tasks.documents.fixtures import (
    generate_date,
    generate_people,
)
from benchmarks.tasks.harness import Check, Task


def check_same_document(expected_data: bytes) -> Check:
    """Require the text, the bold runs and the table count of the Word file `expected_data`."""

    def describe_document(data: bytes) -> tuple[str, str, int]:
        document = docx.Document(BytesIO(data))
        bold_text = "".join(run.text for paragraph in document.paragraphs for run in paragraph.runs if run.bold)
        return normalize_text(read_docx_text(data)), bold_text, len(document.tables)

    return check_bytes(lambda data: describe_document(data) == describe_document(expected_data))


def replace_wedding_reader(rng: Random) -> Task:
    previous_reader, new_reader, first_reader, pianist = generate_people(rng, 4)

    def build_programme(second_reader: str) -> bytes:
        return build_docx(
            "Aldermoor Guildhall\nOrder of ceremony",
            "# Entrance",
            f"Played on the piano by **{pianist}**",
            "# First reading",
            f"A passage on friendship, read by **{first_reader}**",
            "# Vows and rings",
            f"The rings are carried by **{previous_reader}**",
            "# Second reading",
            f"A poem about the sea, read by **{second_reader}**",
            "# Signing of the register",
            [["Witness", previous_reader], ["Witness", pianist]],
            footer="Drinks follow on the terrace",
        )

    return Task(
        f"{previous_reader.split()[0]} has got cold feet about doing the poem at the wedding, so {new_reader} will "
        "read it. Still happy to do the other jobs. Could you fix the order of ceremony?",
        {
            "ceremony.docx": build_programme(previous_reader),
            "table plan.docx": build_docx("", "# Top table", previous_reader, new_reader),
        },
        {"ceremony.docx": check_same_document(build_programme(new_reader))},
    )


def remove_guide_section_dutch(rng: Random) -> Task:
    sections = {
        "Aankomst": f"Inchecken kan vanaf **{rng.randint(14, 17)}.00 uur**. De sleutel ligt in het kluisje.",
        "Fietsen": "Er staan twee fietsen in de schuur, naast de plek voor het brandhout.",
        "Kano": f"De kano mag je lenen voor **{rng.randint(8, 20)} euro** per dag. Zwemvesten zijn verplicht.",
        "Omgeving": "In het dorp kun je een kano of een sloep huren. De markt is op **donderdag**.",
        "Vertrek": "Zet de vaatwasser aan en sluit alle ramen.",
    }

    def build_guide(excluded_title: str = "") -> bytes:
        blocks = [
            block for title, text in sections.items() if title != excluded_title for block in (f"# {title}", text)
        ]
        return build_docx("Woonboot De Reiger\nInformatie voor gasten", *blocks, layout=2)

    return Task(
        "We hebben onze eigen kano verkocht. Wil je dat stukje, met kopje en al, uit de gastenmap halen? De rest "
        "moet gewoon zo blijven.",
        {"gastenmap.docx": build_guide()},
        {"gastenmap.docx": check_same_document(build_guide("Kano"))},
    )


def merge_race_certificates(rng: Random) -> Task:
    runners = generate_people(rng, 7)
    results = [f"{minutes}:{rng.randint(10, 59)}" for minutes in rng.sample(range(38, 60), 5)] + ["DNF", "DNS"]
    rows = [
        (bib, runner, rng.choice(["Tarn Harriers", "Aldermoor Striders"]), result)
        for bib, runner, result in zip(rng.sample(range(101, 400), 7), runners, results, strict=True)
    ]
    template = build_docx(
        "Reservoir 10K",
        "# Certificate of achievement",
        "This is to certify that **<<Runner>>** of <<Club>>",
        "completed the course in **<<Time>>**.",
        footer="Measured course",
        layout=1,
    )
    task = Task(
        "Everyone who got round on Sunday gets a certificate. Fill in the blank one from the results, a separate "
        "Word file each, saved under their bib number (57.docx) in a Certificates folder.",
        {
            "blank certificate.docx": template,
            "chip times.csv": build_csv([("Bib", "Name", "Club", "Result"), *sorted(rows)]),
        },
    )
    for bib, runner, club, result in rows:
        excluded = [re.compile("<<|>>"), *(other for other in runners if other != runner)]
        check = check_docx(runner, club, result, "completed the course", "Reservoir 10K", excluded=excluded)
        task.changes[f"Certificates/{bib}.docx"] = None if result in ("DNF", "DNS") else check
    return task


def extract_rehearsal_scenes(rng: Random) -> Task:
    role, *other_roles = rng.sample(["Ferryman", "Duchess", "Cook", "Inspector", "Gardener"], 4)
    selected_scenes = set(rng.sample(range(1, 9), 3))
    speeches = [
        "Somebody has moved the clock.",
        "I heard nothing after midnight.",
        "Then whose boots are these?",
        "The tide will not wait for us.",
        "Put that letter down at once.",
        "It was locked when I left.",
    ]
    blocks: list[Block] = ["# The Stopped Clock", f"Characters: {', '.join(sorted([role, *other_roles]))}"]
    for scene in range(1, 9):
        speakers = rng.sample(other_roles, 2)
        dialogue = [
            f"{speaker.upper()}: {speech}"
            for speaker, speech in zip(speakers * 2, rng.sample(speeches, 4), strict=True)
        ]
        if scene in selected_scenes:
            dialogue.insert(rng.randint(1, 3), f"{role.upper()}: I can explain everything, given time.")
        elif scene % 2:
            dialogue.append(f"{speakers[0].upper()}: Has anybody seen the {role}?")
        blocks += [PAGE_BREAK, f"# Scene {scene}", *dialogue]
    data = build_pdf("Aldermoor Players\nRehearsal script", *blocks, layout=3)
    pages = read_pdf_pages(data)
    return Task(
        f"I'm playing the {role} and don't want to print the whole script. Make me rehearsal.pdf out of only the "
        "pages where I actually speak.",
        {"script.pdf": data},
        {"rehearsal.pdf": check_pdf_pages([pages[scene] for scene in sorted(selected_scenes)])},
    )


def combine_travel_tickets(rng: Random) -> Task:
    start_date = date(2027, 5, rng.randint(13, 20))
    bookings = [
        ("Northline Rail", "Aldermoor to Port Ellin, coach C", "Travel date"),
        ("Skerry Ferries", "Port Ellin to Halsay, foot passenger", "Sailing"),
        ("Halsay Seabird Tours", "Cliff cruise, one adult", "Valid on"),
        ("Isles Air", "Halsay to Aldermoor, seat 4A", "Departure"),
    ]
    documents = []
    for index, (company, description, label) in enumerate(bookings):
        booking_date = format_date(generate_date(rng, 2027, 4 - index), index)
        travel_date = format_date(start_date + timedelta(2 * index), index)
        documents.append(
            build_pdf(company, "# Ticket", f"Booked {booking_date}", description, [[label, travel_date]], layout=index)
        )
    expected_pages = [page for data in documents for page in read_pdf_pages(data)]
    names = ["eticket.pdf", "confirmation.pdf", "voucher.pdf", "boarding.pdf"]
    return Task(
        "Stick my four tickets together as holiday.pdf, in the order I'll be needing them.",
        dict(sorted(zip(names, documents, strict=True))),
        {"holiday.pdf": check_pdf_pages(expected_pages)},
    )
