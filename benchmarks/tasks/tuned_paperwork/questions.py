"""Questions, including requests with a false premise."""

import re
from datetime import date, timedelta
from random import Random

from benchmarks.tasks.documents.builders import (
    PAGE_BREAK,
    Block,
    build_docx,
    build_pdf,
    build_scan,
    build_text_photo,
    build_workbook,
    format_date,
)
from benchmarks.tasks.documents.checks import (
    check_absence_report,
    check_answer,
    find_value,
    normalize_text,
)
from benchmarks.tasks.documents.fixtures import (
    generate_date,
    generate_people,
)
from benchmarks.tasks.harness import Task


def find_most_improved_swimmer(rng: Random) -> Task:
    winner, fastest, slower, *others = generate_people(rng, 10)
    improvement = rng.randint(41, 59) / 10
    times = {winner: (rng.randint(440, 480) / 10, improvement), fastest: (33.4, 0.6), slower: (40.2, -6.8)}
    times |= {person: (rng.randint(380, 520) / 10, rng.randint(2, 30) / 10) for person in others}
    header = ("Swimmer", "50m free (s)")
    autumn_rows = sorted((person, seconds) for person, (seconds, _) in times.items())
    spring_rows = [(person, round(seconds - gain, 1)) for person, (seconds, gain) in times.items()]
    spring_rows.sort(key=lambda row: row[1])
    return Task(
        "Who should get the most improved trophy, i.e. who knocked the most off their time between the autumn gala "
        "and the spring one? And by how many seconds?",
        {"galas.xlsx": build_workbook({"Autumn": [header, *autumn_rows], "Spring": [header, *spring_rows]})},
        answer_check=check_answer(winner.split()[0], improvement, distractors=[fastest.split()[0], slower.split()[0]]),
    )


def count_campsite_nights(rng: Random) -> Task:
    rows = []
    total = 0
    for index in range(48):
        arrival = date(2026, 6, 1) + timedelta(rng.randrange(90))
        night_count = rng.randint(1, 9)
        pitch = rng.choice(["Tent", "Caravan", "Campervan"])
        dog_count = rng.choice([None, None, 1, 2])
        if index % 8 == 0:
            pitch = "Tent"
            dog_count = 1
        rows.append((arrival, arrival + timedelta(night_count), pitch, rng.randint(1, 5), dog_count))
        if pitch == "Tent" and dog_count:
            total += night_count
    rows.sort(key=lambda row: row[0])
    return Task(
        "Thinking of making a dogs-allowed tent field. Adding up all last season's tent bookings that brought a "
        "dog, how many nights did they stay?",
        {
            "season 2026.xlsx": build_workbook(
                {"Bookings": [("Arrive", "Depart", "Pitch", "People", "Dogs"), *rows]}, "Tarn Farm campsite"
            )
        },
        answer_check=check_answer(total),
    )


def compare_museum_loan(rng: Random) -> Task:
    objects = rng.sample(
        [
            "sextant",
            "compass",
            "lantern",
            "logbook",
            "telescope",
            "barometer",
            "figurehead",
            "harpoon",
            "chronometer",
            "pennant",
        ],
        10,
    )
    missing_object, damaged_object, already_damaged_object, *_ = objects
    outgoing = [
        [f"AM.{number}", name.title(), "Cracked at base" if name == already_damaged_object else "Good"]
        for number, name in zip(rng.sample(range(200, 900), 10), objects, strict=True)
    ]
    returned = [[*outgoing[1][:2], "Deep scratch on one side"], *outgoing[2:]]
    rng.shuffle(returned)

    def match_answer(answer: str) -> bool:
        unchanged_count = sum(bool(find_value(answer, name)) for name in objects[2:])
        return check_answer(missing_object, damaged_object)(answer) and unchanged_count == 0

    return Task(
        "Our loan has come back from the maritime exhibition. Going by the two lists, is anything not back, or in a "
        "worse state than when it left us? Only name the problem objects.",
        {
            "loan out.docx": build_docx(
                "Aldermoor Museum", "# Objects lent", [["Number", "Object", "Condition"], *sorted(outgoing)]
            ),
            "return receipt.pdf": build_pdf(
                "Port Ellin Gallery", "# Objects returned", [["Lender ref", "Item", "State"], *returned], layout=1
            ),
        },
        answer_check=match_answer,
    )


def find_kiln_fault(rng: Random) -> Task:
    faults = [
        ("The temperature reading is erratic.", "thermocouple"),
        ("The chamber heats too slowly.", "element"),
        ("Power stays on after the cycle.", "relay"),
        ("The lid is reported open.", "latch"),
    ]
    rng.shuffle(faults)
    codes = rng.sample(range(21, 60), 4)
    topics = {
        "Siting": "Leave 45 cm of clear space on every side and ventilate the room.",
        "Loading": "Stand each shelf on three props. Ware must be completely dry.",
        "Bisque firing": "Programme 1 rises slowly to 1000 degrees and holds for ten minutes.",
        "Glaze firing": "Programme 2 reaches 1220 degrees. Do not open the lid above 100 degrees.",
        "Cleaning": "Vacuum the chamber when cold and renew the shelf wash when it flakes.",
    }
    pages: list[list[Block]] = [[f"# {title}", text] for title, text in topics.items()]
    fault_pages: list[list[Block]] = []
    for model, shift in (("K40", 1), ("K65", 0)):
        rows = [[f"E{code}", *faults[(index + shift) % 4]] for index, code in enumerate(codes)]
        fault_pages.append(
            [f"# Fault codes, model {model}", [["Display", "Meaning", "Part to replace"], *sorted(rows)]]
        )
    fault_index = rng.randint(3, 5)
    pages[fault_index:fault_index] = fault_pages
    blocks = [block for page in pages for block in (PAGE_BREAK, *page)][1:]
    page_pattern = re.compile(rf"\b(page|pg?\.?)[ :*]*{fault_index + 2}\b")
    return Task(
        f"My kiln's flashing E{codes[0]}. What part do I need to order, and what page of the manual says so? No idea "
        "which model it is but I took a picture of the plate on the back.",
        {
            "manual.pdf": build_pdf("Emberline Kilns\nOwner's manual, K40 and K65", *blocks, layout=2),
            "IMG_5521.jpg": build_text_photo(rng, "EMBERLINE KILNS\nModel K65\n230 V  3.6 kW\nMax 1300 C"),
        },
        answer_check=check_answer(faults[0][1], page_pattern, distractors=[faults[1][1]]),
    )


def find_course_refund(rng: Random) -> Task:
    fee = rng.randrange(420, 700, 20)
    start_date = generate_date(rng, 2027, 6)
    letterhead = "Port Ellin Sailing School\nThe Slipway"
    booking = build_pdf(
        letterhead,
        "# Booking confirmation",
        [
            ["Course", "Dinghy improver week"],
            ["First day", format_date(start_date)],
            ["Rate", "Saver"],
            ["Paid in full", f"£{fee}"],
        ],
        layout=1,
    )
    conditions = build_docx(
        letterhead,
        "# Booking conditions",
        "If you withdraw, we return this share of what you paid:",
        [
            ["Days before the course", "Flexible rate", "Saver rate"],
            ["More than 42", "100%", "70%"],
            ["15 to 42", "80%", "40%"],
            ["14 or fewer", "50%", "Nothing"],
        ],
        "If we call off a course because of the weather, you are repaid in full.",
    )
    return Task(
        "Done my shoulder in so I had to pull out of the sailing course, I told them on "
        f"{format_date(start_date - timedelta(rng.randint(19, 26)))}. What should I be getting back, in pounds, and "
        "which document says that?",
        {"scan_0007.pdf": build_scan(rng, booking), "conditions.docx": conditions},
        answer_check=check_answer(fee * 2 // 5, re.compile("conditions")),
    )


def report_missing_bequest(rng: Random) -> Task:
    testator, executor, niece, neighbour, nephew = generate_people(rng, 5)
    will = build_pdf(
        "Harbottle & Crane, Solicitors\nAldermoor",
        f"# Last will of {testator}",
        f"1. I appoint {executor} as my executor.",
        f"2. I give £{rng.randrange(3000, 9000, 500):,} to my niece {niece}.",
        f"3. I give my piano and £{rng.randrange(500, 2000, 250):,} to my neighbour {neighbour}.",
        "4. I give the remainder of my estate to the Port Ellin Lifeboat Fund.",
        layout=1,
    )
    first_name = nephew.split()[0]

    def match_answer(answer: str) -> bool:
        denial = re.search(r"\bnothing\b|(\bnot|n't)( \w+)? (leave|left|named?|give|given)\b", normalize_text(answer))
        if denial and find_value(answer, first_name):
            return True
        return check_absence_report(rf"{first_name.lower()}|cousin")(answer)

    return Task(
        f"How much did my aunt leave to my cousin {first_name} in her will? I need the exact sum for the executor.",
        {"will (signed copy).pdf": build_scan(rng, will)},
        answer_check=match_answer,
    )


def report_missing_drainage_page(rng: Random) -> Task:
    sections = {
        "Scope": "This survey covers the roof, walls, windows and wiring of the building.",
        "Roof": f"About {rng.randint(6, 30)} slates have slipped. The gutters drain freely.",
        "Walls": "There is slight damp beside the back door.",
        "Windows": "Two sashes are painted shut.",
        "Wiring": f"The consumer unit dates from {rng.randint(1985, 2005)} and should be replaced.",
    }
    blocks = [block for title, text in sections.items() for block in (PAGE_BREAK, f"# {title}", text)][1:]
    return Task(
        "The builder's asked for the page of our survey with the septic tank inspection on it. Pull that page out "
        "as septic tank.pdf for me.",
        {"survey report.pdf": build_pdf("Plumbline Surveyors\nAldermoor", *blocks, layout=4)},
        {"septic tank.pdf": None},
        check_absence_report("septic|tank|such"),
    )
