"""Questions whose answers are in one or more documents."""

import re
from datetime import date, timedelta
from random import Random

from benchmarks.tasks.documents.builders import (
    build_docx,
    build_pdf,
    build_presentation,
    build_scan,
    build_workbook,
    format_date,
    format_pounds,
)
from benchmarks.tasks.documents.checks import check_answer
from benchmarks.tasks.documents.fixtures import (
    CHARITY_LETTERHEAD,
    HOSPITAL_LETTERHEAD,
    SCHOOL_LETTERHEAD,
    build_chapters,
    generate_amount,
    generate_date,
    generate_file_names,
    generate_people,
)
from benchmarks.tasks.fixtures import NAMES
from benchmarks.tasks.harness import Task


def find_scanned_appointment(rng: Random) -> Task:
    [name] = generate_people(rng, 1)
    original_date, current_date, other_date = (generate_date(rng, 2027, month) for month in (4, 5, 6))
    original_date, current_date, other_date = (
        value - timedelta(max(0, value.weekday() - 4)) for value in (original_date, current_date, other_date)
    )
    hour, minute = rng.randint(2, 4), rng.choice([10, 25, 40, 50])
    letters = [
        (
            "2 November 2026",
            "# Ophthalmology Outpatients",
            f"Your cataract assessment is on {format_date(original_date)} at 9.15 am.",
        ),
        (
            "1 December 2026",
            "# Ophthalmology Outpatients",
            "We are sorry that we have had to cancel the visit in our letter of 2 November. "
            f"You will now be seen on {format_date(current_date)} at {hour}.{minute} pm. Drops may blur your sight, "
            "so please do not drive.",
        ),
        ("8 December 2026", "# Podiatry", f"We have booked your foot check for {format_date(other_date)} at 11.30 am."),
    ]
    task = Task(
        "When is Mum's eye appointment? I need the date and the time. Her hospital letters are scanned in here."
    )
    for index, (path, blocks) in enumerate(zip(generate_file_names(rng, 3), letters, strict=True)):
        data = build_pdf(
            HOSPITAL_LETTERHEAD,
            f"Mrs {name[0]}. {name.split()[1]}\n6 Teasel Close",
            *blocks,
            "Please bring a list of your medicines.",
            layout=index + 1,
        )
        task.files[path] = build_scan(rng, data)
    time_pattern = re.compile(rf"(?<!\d)(0?{hour}|{hour + 12})[.:]{minute}(?!\d)")
    task.answer_check = check_answer(current_date, time_pattern, distractors=[original_date, other_date])
    return task


def find_largest_debtor(rng: Random) -> Task:
    debtor, *others = rng.sample(
        ["Ashdown Dental", "Corwin Motors", "Fenwick Nursery", "Jessop Vets", "Marwood Hotel"], 5
    )
    entries = [(debtor, amount, 0) for amount in rng.sample(range(310, 420), 4)] + [
        (debtor, rng.randint(400, 480), 150)
    ]
    entries += [(others[0], rng.randint(1000, 1200), 0), (others[1], 2400, 1900)]
    entries += [(customer, rng.randint(60, 280), 0) for customer in others]
    entries += [(rng.choice(others), amount, amount) for amount in rng.sample(range(200, 900), 30)]
    rng.shuffle(entries)
    rows = [
        (f"W{201 + index}", date(2026, 1, 5) + timedelta(4 * index), customer, float(amount), float(paid) or None)
        for index, (customer, amount, paid) in enumerate(entries)
    ]
    balance = sum(amount - paid for customer, amount, paid in entries if customer == debtor)
    return Task(
        "Which customer owes me the most altogether, and how much? Some have paid part of a bill.",
        {
            "books.xlsx": build_workbook(
                {"Sales": [("No.", "Date", "Client", "Billed", "Received"), *rows]}, "Window cleaning - sales 2026"
            )
        },
        answer_check=check_answer(debtor.split()[0], balance),
    )


def find_lockout_charge(rng: Random) -> Task:
    [name] = generate_people(rng, 1)
    charge, daytime_charge = rng.randrange(72, 99), rng.randrange(31, 45)
    chapters = {
        "Payments": [
            "Rent of £148 a week is collected in three termly instalments.",
            "A dishonoured payment incurs a charge of £15.",
            "Arrears bear interest at three per cent above base rate.",
        ],
        "The deposit": [
            "A deposit of £250 is held in an approved scheme.",
            "Deductions are itemised in writing at the end of the stay.",
            "The balance is returned to the account from which it came.",
        ],
        "Keys and security": [
            "A lost key or fob is replaced for £22.",
            "Doors must be kept locked whenever the room is empty.",
            "A lock damaged by the Resident is replaced for £120.",
        ],
        "Repairs": [
            "Faults are reported through the residents' portal.",
            "Loss of heating or water is treated as an emergency.",
            "A contractor's visit missed by the Resident is recharged at £48.",
        ],
        "Shared areas": [
            "Kitchens are inspected fortnightly.",
            "Additional cleaning is charged at £28 an hour.",
            "Bicycles must be left in the racks and never in corridors.",
        ],
        "Guests and noise": [
            "One guest may stay for up to three nights.",
            "Quiet hours run from 11 pm to 7 am, including Saturday and Sunday.",
            "Gatherings of more than eight people need written permission.",
        ],
        "Attendance by staff": [
            "Staffed hours are 8 am to 6 pm, Monday to Friday.",
            "Where a warden attends to readmit a Resident who is unable to gain entry to the room, "
            f"£{daytime_charge} is payable during staffed hours and £{charge} at any other time.",
            "Staff give a day's warning before entering a room, except in an emergency.",
        ],
        "Fire safety": [
            "Alarms are tested every Wednesday.",
            "Covering a detector incurs a charge of £150.",
            "Candles, heaters and deep fryers are prohibited.",
        ],
        "Departure": [
            "Rooms must be vacated by 10 am on the last day.",
            "Belongings left behind are stored for one month at a cost of £55.",
            "Post is not forwarded.",
        ],
    }
    boilerplate = [
        "The Resident's obligations concerning {} continue throughout the period of residence, including vacations "
        "and any time when the Resident is away from the building.",
        "The Provider may issue reasonable written guidance on {} from time to time. If that guidance conflicts "
        "with this agreement, this agreement prevails.",
        "A delay by the Provider in enforcing the provisions on {} does not waive them, and does not prevent their "
        "enforcement on a later occasion.",
        "Any disagreement about {} should first be raised with the residence manager, who will reply in writing and "
        "explain how the decision may be reviewed.",
        "Where a flat is shared and responsibility cannot be established after reasonable enquiry, costs relating "
        "to {} may be divided equally among its occupants.",
        "Records relating to {} are retained for as long as the law requires, and the Resident may ask to see those "
        "that concern them.",
        "Nothing in this part limits the Resident's statutory rights, and the provisions on {} are to be read "
        "subject to any legislation in force.",
        "A Resident who needs an adjustment to the arrangements for {} because of a disability should contact the "
        "welfare team, who will treat the request in confidence.",
    ]
    letterhead = "Quayside Student Living\nFerry Steps, Norbeck"
    return Task(
        "locked myself out of my room on Sunday night and someone had to come and let me back in (my key was "
        "inside). how much are they going to charge me?",
        {
            "QSL_doc_7741.pdf": build_pdf(
                letterhead,
                "# Residence agreement 2026/27",
                f"Between Quayside Student Living (the Provider) and {name} (the Resident).",
                *build_chapters(rng, chapters, boilerplate),
                layout=1,
                font_size=12,
            ),
            "welcome.pdf": build_pdf(
                letterhead,
                "# Welcome!",
                "Lost your key? A new one is £22 from reception. For all other charges see your agreement.",
                layout=2,
            ),
            "laundry.txt": "Wash £3.20, dry £1.80. Open every day including Sunday.\n",
        },
        answer_check=check_answer(charge, distractors=[22, 120]),
    )


def find_insurance_excess(rng: Random) -> Task:
    current_excess, previous_excess = rng.randrange(425, 700, 25), rng.randrange(275, 400, 25)

    def build_schedule(year: int, excess: int) -> bytes:
        return build_pdf(
            "Pennant Insurance\nPO Box 310, Norbeck",
            "# Let property schedule",
            f"Risk address: 7 Quarry Lane\nPeriod: 01/03/{year} to 28/02/{year + 1}",
            [
                ["Peril", "Sum insured", "Excess"],
                ["Fire, theft, storm", "£240,000", "£100"],
                ["Flood (rivers and rainfall)", "£240,000", "£750"],
                ["Escape of water from fixed installations", "£240,000", f"£{excess}"],
                ["Subsidence", "£240,000", "£1,000"],
            ],
            layout=year,
        )

    documents = [
        build_schedule(2026, current_excess),
        build_schedule(2025, previous_excess),
        build_pdf(
            "Bastion Cover\nEldersham",
            "# Your quotation, February 2026",
            "7 Quarry Lane. Burst pipes: you pay the first £200. Cover does not begin unless you accept.",
            layout=2,
        ),
        build_pdf(
            "Dripstop Plumbing\n5 Wharf Street",
            "# Job sheet, 18 November 2026",
            "7 Quarry Lane: split pipe under bath isolated. Kitchen ceiling is down.",
            layout=3,
        ),
    ]
    return Task(
        "A pipe burst at Quarry Lane in November 2026 and brought the ceiling down. If I claim, how much of it do I "
        "have to pay myself?",
        dict(zip(generate_file_names(rng, 4), documents, strict=True)),
        answer_check=check_answer(current_excess, distractors=[previous_excess, 200, 750, 100]),
    )


def find_committee_decision(rng: Random) -> Task:
    first_firm, chosen_firm, other_firm = rng.sample(["Garside", "Lockyer", "Pellow", "Ormsby"], 3)
    first_price, quoted_price, other_price = sorted(rng.sample(range(4200, 6900, 50), 3))
    agreed_price = quoted_price - 135
    items = [
        (
            "13 January",
            f"Tenders for re-slating were tabled: {first_firm} & Sons £{first_price:,}, {chosen_firm} Ltd "
            f"£{quoted_price:,}, {other_firm} Brothers £{other_price:,}.",
        ),
        ("17 February", f"RESOLVED to accept the tender of {first_firm} & Sons for re-slating, at £{first_price:,}."),
        (
            "17 March",
            f"{first_firm} & Sons have withdrawn. RESOLVED to award the re-slating to {chosen_firm} Ltd, who have "
            f"revised their figure to £{agreed_price:,}.",
        ),
        (
            "21 April",
            f"Scaffolding goes up in May. RESOLVED to engage {other_firm} Brothers to resurface the car park for "
            "£2,980.",
        ),
    ]
    task = Task(
        "Who did we end up picking to fix the roof, and what price did we agree? It'll be in the minutes somewhere."
    )
    for index, (path, (day, item)) in enumerate(
        zip(generate_file_names(rng, 4, "Minutes/Doc{}.docx"), items, strict=True)
    ):
        task.files[path] = build_docx(
            CHARITY_LETTERHEAD,
            f"# Trustees' meeting, {day} 2026",
            f"Present: {', '.join(rng.sample(NAMES, 5))}.",
            "# Finance",
            f"The treasurer reported {format_pounds(generate_amount(rng, 11000, 15000))} in hand.",
            "# Premises",
            item,
            "# Any other business",
            rng.choice(["More drivers are needed.", "The freezer has been serviced.", "None."]),
            layout=index,
        )
    task.answer_check = check_answer(chosen_firm, agreed_price)
    return task


def find_trip_balance(rng: Random) -> Task:
    price, deposit, subsidy = rng.randrange(240, 300, 5), rng.choice([45, 55, 65]), rng.choice([18, 22, 27])
    due_date = generate_date(rng, 2027, 3)

    def build_slides(year: int, contribution: int, final_date: date) -> bytes:
        return build_presentation(
            (f"Year 6 residential {year}", "Parents' evening\nWend Valley Outdoor Centre"),
            ("Activities", "Canoeing\nOrienteering\nNight walk"),
            (
                "Contribution",
                f"£{contribution} per pupil, all inclusive\nInitial instalment secures the booking\nRemainder by "
                f"{format_date(final_date)}",
            ),
            ("What to bring", "Waterproofs and old trainers\nNo more than £10 spending money"),
        )

    return Task(
        "How much have I still got to pay for the 2027 school trip, and when's the deadline?",
        {
            "slides.pptx": build_slides(2026, price - 30, date(2026, 2, 27)),
            "slides (1).pptx": build_slides(2027, price, due_date),
            "ParentMail_0412.pdf": build_pdf(
                SCHOOL_LETTERHEAD,
                "14 December 2026",
                "Dear families,",
                "Thanks to the winter fair, the Friends will meet "
                f"£{subsidy} of every pupil's contribution to the 2027 residential, so please deduct this from the "
                "figure shown at parents' evening.",
                layout=1,
            ),
            "receipt.pdf": build_pdf(
                SCHOOL_LETTERHEAD,
                "# Payment received 20/11/2026",
                [["Y6 residential 2027, initial instalment", format_pounds(deposit)], ["Dinner money", "£31.20"]],
            ),
        },
        answer_check=check_answer(price - deposit - subsidy, due_date),
    )
