"""Held-out, model-written document tasks. All people, organisations and amounts are fictional.

Do not read or tune on these tasks: run them for final figures only.
"""

import re
from datetime import date, datetime, timedelta
from io import BytesIO
from random import Random

import docx

from benchmarks.tasks.documents.builders import (
    Block,
    build_docx,
    build_pdf,
    build_photo,
    build_scan,
    build_workbook,
    format_date,
    format_euros,
)
from benchmarks.tasks.documents.checks import (
    check_absence_report,
    check_answer,
    check_bytes,
    check_records,
    match_crosstab,
    normalize_text,
    read_docx_text,
    read_sheets,
)
from benchmarks.tasks.documents.fixtures import (
    CHARITY_LETTERHEAD,
    HOSPITAL_LETTERHEAD,
    SURGERY_LETTERHEAD,
    add_candidate,
    add_classified_files,
    build_chapters,
    generate_amount,
    generate_date,
    generate_file_names,
    generate_people,
)
from benchmarks.tasks.harness import Task


def file_property_papers(rng: Random) -> Task:
    landlord, *tenants = generate_people(rng, 4)
    alder, mill, quarry = properties = ["14 Alder Road", "Flat 2 Mill Court", "7 Quarry Lane"]
    task = Task(
        "The loose documents here need moving into the folder of the rental property they're about (same file names). "
        "I live at 31 Orchard Rise myself - anything that's about my own house can stay put."
    )
    addressee = f"{landlord}\n31 Orchard Rise\nEldersham"
    for address, tenant in zip(properties, tenants, strict=True):
        task.files[f"{address}/tenancy.docx"] = build_docx(
            addressee, "# Tenancy agreement", [["Property", address], ["Tenant", tenant], ["Start", "1 September 2025"]]
        )
    details: list[tuple[str | None, str, list[Block]]] = [
        (
            alder,
            "Dripstop Plumbing\n5 Wharf Street, Eldersham",
            [
                "# Invoice 2281",
                [["Job address", "14 Alder Rd"], ["Work", "Replace kitchen mixer tap"], ["Total", "£138.00"]],
            ],
        ),
        (
            quarry,
            "Alder Road Electrical\n52 Alder Road, Eldersham",
            [
                "# Installation condition report",
                "Premises inspected: No. 7, Quarry Lane. Overall assessment: satisfactory. Next inspection in five "
                "years.",
            ],
        ),
        (
            mill,
            "Castellan Block Management\nMarket Square, Norbeck",
            [
                "# Service charge demand",
                "Re: Apartment 2, Mill Ct. Your share of lift maintenance and communal cleaning is £640.00.",
            ],
        ),
        (
            mill,
            f"{tenants[1]}\nSent by email",
            [
                "Hello, the extractor fan in my bathroom has stopped working and there is "
                f"mould starting on the ceiling. Could you send someone round? Thanks, {tenants[1]}"
            ],
        ),
        (
            quarry,
            "Pennant Insurance\nPO Box 310, Norbeck",
            [
                "# Renewal schedule",
                [
                    ["Correspondence address", "31 Orchard Rise"],
                    ["Risk address", "7 QUARRY LANE"],
                    ["Premium", "£312.77"],
                ],
            ],
        ),
        (
            alder,
            "Deposit Custody Scheme\nNorbeck",
            [f"We confirm that we hold £950.00 on behalf of your tenant {tenants[0]}."],
        ),
        (
            None,
            "Quarry Lane Roofing\nThe Yard, Quarry Lane, Eldersham",
            ["# Invoice 774", "Clearing gutters and refixing two ridge tiles at your home, 31 Orchard Rise: £210.00."],
        ),
    ]
    documents = [
        (directory, build_pdf(letterhead, addressee, *blocks, layout=index))
        for index, (directory, letterhead, blocks) in enumerate(details)
    ]
    add_classified_files(task, generate_file_names(rng, 7, "Document ({}).pdf"), documents)
    return task


def select_volunteer_drivers(rng: Random) -> Task:
    task = Task(
        "We need drivers for the Saturday food run. Go through Applications and copy the ones from people who have "
        "a full "
        "driving licence AND can do Saturdays into a new folder called Shortlist (next to Applications, not inside it)."
    )
    profiles = [
        (True, "Full, clean, held since 2009", "Weekends only"),
        (
            True,
            "I passed my test six years ago and drive a van for work.",
            "I am free every day except Sunday and Monday.",
        ),
        (True, "Yes (full)", "Tue, Thu, Sat"),
        (False, "I have a provisional licence and my test is booked for the autumn.", "Saturdays suit me perfectly."),
        (False, "Full UK licence", "Any day apart from Saturday"),
        (
            False,
            "I have held a full driving licence for twenty years.",
            "I can help Monday to Friday, but never at weekends.",
        ),
        (False, "None - I cycle everywhere", "Saturday and Sunday"),
    ]
    names = generate_file_names(rng, 7, "Applications/attachment{}")
    for index, (name, person, profile) in enumerate(zip(names, generate_people(rng, 7), profiles, strict=True)):
        is_selected, licence, availability = profile
        if index % 2:
            letterhead = f"{person}\n{rng.randint(2, 70)} Teasel Close, Wexcombe"
            blocks = [
                "Dear Secretary,",
                f"I saw your poster in the library and would like to help. {licence}",
                availability,
                person,
            ]
        else:
            letterhead = CHARITY_LETTERHEAD
            blocks = [
                "# Volunteer form",
                [["Name", person], ["Driving licence", licence], ["When can you help?", availability]],
            ]
        extension, build_document = ("docx", build_docx) if index % 3 == 1 else ("pdf", build_pdf)
        add_candidate(
            task, f"{name}.{extension}", build_document(letterhead, *blocks, layout=index), "Shortlist", is_selected
        )
    return task


def extract_tenancy_terms(rng: Random) -> Task:
    landlord, *tenants = generate_people(rng, 6)
    task = Task(
        "My mortgage broker wants a spreadsheet of my current tenancies. From the agreements here make "
        "tenancies.xlsx with "
        "tenant name, monthly rent, deposit and the date the fixed term ends, one row each. Where a property has been "
        "re-let I only want the newest agreement."
    )
    addresses = ["14 Alder Road", "Flat 2 Mill Court", "7 Quarry Lane", "9 Ferry Steps", "14 Alder Road"]
    names, records = generate_file_names(rng, 5, "signed_{:03}"), []
    for index, rent in enumerate(rng.sample(range(725, 1400, 25), 5)):
        tenant, address, deposit = tenants[index], addresses[index], rent + rng.randrange(35, 100, 10)
        start_date = date(2024 if index == 4 else 2026, rng.randint(2, 8), rng.randint(15, 28))
        end_date = start_date.replace(year=start_date.year + 1) - timedelta(1)
        start, end = format_date(start_date, index % 4), format_date(end_date, index % 4)
        layouts: list[list[Block]] = [
            [
                [
                    ["Landlord", landlord],
                    ["Tenant", tenant],
                    ["Property", address],
                    ["Term starts", start],
                    ["Term ends", end],
                    ["Rent per month", f"£{rent:,}"],
                    ["Deposit", f"£{deposit:,}"],
                ]
            ],
            [
                f"{landlord} lets {address} to {tenant} from {start} up to and including {end}.",
                f"On signing, the occupier lodges £{deposit:,} as security against damage, and will pay £{rent:,} on "
                "the first of each month.",
            ],
            [
                f"Premises: {address}\nLessor: {landlord}\nLessee: {tenant}",
                "# Money",
                f"Holding fee (refunded): £150\nBond: £{deposit:,}.00\nRent: £{rent:,}.00 pcm",
                "# Dates",
                f"Commencement: {start}\nExpiry: {end}",
            ],
            [
                f"Owner: {landlord}. Occupier: {tenant}. Dwelling: {address}.",
                [["From", "Until", "Security deposit"], [start, end, f"£{deposit:,}"]],
                f"The rent is £{rent * 12:,} a year, payable in twelve equal monthly instalments.",
            ],
        ]
        extension, build_document = ("docx", build_docx) if index % 2 else ("pdf", build_pdf)
        letterhead = [
            "Castellan Lettings\nMarket Square, Norbeck",
            "Private letting",
            "Keystone Homes\nBridge Street, Eldersham",
        ][index % 3]
        task.files[f"{names[index]}.{extension}"] = build_document(
            letterhead,
            "# Tenancy agreement",
            *layouts[index % 4],
            "Lost keys are replaced at a cost of £20.",
            layout=index,
        )
        records.append((tenant.split()[1], rent, deposit, end_date))
    task.changes["tenancies.xlsx"] = check_records(records[:4], [records[4][0]])
    return task


def file_scans_french(rng: Random) -> Task:
    [name] = generate_people(rng, 1)
    task = Task(
        "Peux-tu ranger mes scans dans trois dossiers, Banque, Logement et Mutuelle, sans changer les noms ? "
        "Ce qui ne va dans aucun des trois, tu le laisses où il est."
    )
    amount = format_euros(generate_amount(rng, 420, 690))
    details: list[tuple[str | None, str, list[Block]]] = [
        (
            "Banque",
            "Crédit du Val d'Orne\n4 place du Marché, Brévanne",
            [
                "# Relevé de compte - mars 2026",
                [
                    ["03/03", "Prélèvement loyer", f"-{amount}"],
                    ["09/03", "Virement bourse", "+510,00 €"],
                    ["31/03", "Solde", "288,14 €"],
                ],
            ],
        ),
        (
            "Banque",
            "Crédit du Val d'Orne\nService cartes",
            ["Votre nouvelle carte de paiement est disponible à votre agence. Votre code confidentiel reste inchangé."],
        ),
        (
            "Logement",
            "Agence des Tilleuls\n12 rue Haute, Brévanne",
            [
                "# Quittance",
                f"Reçu la somme de {amount} par virement "
                "bancaire, au titre du loyer et des charges du studio pour avril 2026.",
            ],
        ),
        (
            "Logement",
            "Agence des Tilleuls\n12 rue Haute, Brévanne",
            [
                "# État des lieux d'entrée",
                [["Pièce principale", "Bon état"], ["Salle d'eau", "Joint à refaire"], ["Clés remises", "2"]],
            ],
        ),
        (
            "Mutuelle",
            "Solidaris Étudiants\nComplémentaire santé",
            [
                "# Décompte de remboursement",
                "Consultation dentaire du 14 février : 18,40 € versés sur votre compte bancaire.",
            ],
        ),
        (
            None,
            "Université de Brévanne\nService de la scolarité",
            [
                "# Certificat de scolarité",
                "Inscription en deuxième année de licence de géographie pour l'année 2025-2026.",
            ],
        ),
    ]
    documents = [
        (
            directory,
            build_scan(rng, build_pdf(letterhead, f"{name}\n8 rue des Saules, Brévanne", *blocks, layout=index)),
        )
        for index, (directory, letterhead, blocks) in enumerate(details)
    ]
    add_classified_files(task, generate_file_names(rng, 6, "Numérisation_{:03}.pdf"), documents)
    return task


def select_trip_photos_swedish(rng: Random) -> Task:
    day = rng.randint(8, 20)
    task = Task(
        f"Vi var på lägerskola {day}–{day + 3} maj 2026. Kopiera bilderna i mappen Kamera som togs de dagarna till "
        "en ny mapp, "
        "Lägerskola, bredvid Kamera. Originalen ska ligga kvar, och förra årets läger ska inte med."
    )
    start = datetime(2026, 5, day)
    capture_times = [start + timedelta(hours=hours) for hours in (-3, 7, 35, 60, 64, 94, 105, 400)]
    capture_times += [start.replace(year=2025) + timedelta(hours=hours) for hours in (12, 38)]
    for index, (path, capture_time) in enumerate(
        zip(generate_file_names(rng, 10, "Kamera/DSC_03{:02}.JPG"), capture_times, strict=True)
    ):
        data = build_photo(rng, capture_time, datetime(2026, 6, 20, 19) if index == 2 else None)
        add_candidate(task, path, data, "Lägerskola", start <= capture_time < start + timedelta(4))
    return task


def compute_grades_indonesian(rng: Random) -> Task:
    names = [
        "Adi",
        "Bunga",
        "Citra",
        "Dimas",
        "Eka",
        "Fajar",
        "Gita",
        "Hendra",
        "Intan",
        "Joko",
        "Kartika",
        "Lestari",
        "Made",
        "Nanda",
    ]
    rows, records = [], []
    for index, name in enumerate(names):
        coursework, midterm, final = (rng.randint(55, 98) for _ in range(3))
        resit = rng.randint(66, 80) if index % 5 == 2 else None
        final = rng.randint(35, 54) if resit else final
        rows.append((f"S-{2601 + index}", name, coursework, midterm, final, resit))
        records.append(
            (name, coursework, midterm, final, round(0.2 * coursework + 0.3 * midterm + 0.5 * (resit or final), 1))
        )
    header = ("NIS", "Nama", "Tugas", "UTS", "UAS", "Remedial")
    previous_rows = [(*row[:2], *(rng.randint(55, 98) for _ in range(3)), None) for row in rows]
    return Task(
        "Tolong tambahkan kolom Nilai Akhir di nilai_8A.xlsx: Tugas 20%, UTS 30%, UAS 50%, satu angka di belakang "
        "koma. "
        "Kalau siswanya punya nilai Remedial, pakai nilai itu sebagai pengganti UAS dalam hitungan. Kolom lain "
        "jangan diubah ya.",
        {
            "nilai_8A.xlsx": build_workbook(
                {"Nilai": [header, *rows]}, "Daftar Nilai Matematika Kelas 8A - Semester Genap"
            ),
            "nilai_8A_ganjil.xlsx": build_workbook(
                {"Nilai": [header, *previous_rows]}, "Daftar Nilai Kelas 8A - Semester Ganjil"
            ),
        },
        {"nilai_8A.xlsx": check_records([(*record, row[5]) for record, row in zip(records, rows, strict=True)])},
    )


def tabulate_volunteer_hours(rng: Random) -> Task:
    activities, people = ["Deliveries", "Kitchen", "Shop", "Fundraising"], generate_people(rng, 8)
    rows = sorted(
        (
            date(2026, rng.randint(1, 3), rng.randint(1, 28)),
            rng.choice(people),
            rng.choice(activities),
            rng.randint(2, 12) / 2,
            rng.choices(["Done", "Cancelled"], [6, 1])[0],
        )
        for _ in range(90)
    )
    month_patterns = {
        month: re.compile(rf"\b{name}|2026[-/]0?{month}\b|^0?{month}[-/]2026")
        for month, name in enumerate(["jan", "feb", "mar"], 1)
    }
    expected = {
        (activity, pattern): sum(row[3] for row in rows if (row[0].month, row[2], row[4]) == (month, activity, "Done"))
        for activity in activities
        for month, pattern in month_patterns.items()
    }
    return Task(
        "For the grant report I need a little table of total volunteer hours from the rota, with the activities "
        "down the side and "
        "January, February, March across the top. Cancelled shifts don't count. Save it as hours.xlsx please.",
        {
            "rota Q1.xlsx": build_workbook(
                {"Shifts": [("Date", "Volunteer", "Activity", "Hours", "Status"), *rows]}, "Volunteer rota 2026"
            )
        },
        {
            "hours.xlsx": check_bytes(
                lambda data: any(match_crosstab(table, expected) for table in read_sheets(data).values())
            )
        },
    )


def edit_notice_clause(rng: Random) -> Task:
    new_days = rng.choice([21, 28, 30])

    def build_terms(days: int, year: int) -> bytes:
        return build_docx(
            "Wagtail Dog Walking\n12 Ferry Steps, Eldersham",
            f"# Terms of business {year}",
            "# 1. Payment",
            "Invoices are sent monthly and must be paid within **14 days**.",
            [["Service", "Price"], ["Group walk", "£13"], ["Solo walk", "£19"]],
            "# 2. Holidays",
            "I will tell you at least 14 days before I take time off.",
            "# 3. Ending our arrangement",
            f"Either of us may end regular walks by giving **{days} days** written notice. Keys are returned on the "
            "last walk.",
            "# 4. Vaccinations",
            "Dogs may join group walks 14 days after their booster.",
            footer="Fully insured and first-aid trained",
        )

    expected_data = build_terms(new_days, 2026)

    def match_document(data: bytes) -> bool:
        document = docx.Document(BytesIO(data))
        bold_text = "".join(run.text for paragraph in document.paragraphs for run in paragraph.runs if run.bold)
        has_formatting = len(document.tables) == 1 and "14 days" in bold_text and f"{new_days} days" in bold_text
        return has_formatting and normalize_text(read_docx_text(data)) == normalize_text(read_docx_text(expected_data))

    return Task(
        f"In my 2026 terms, the notice for stopping regular walks should be {new_days} days now, not 14. Change it "
        "in the same "
        "file, and keep everything else exactly as it is, including how it looks.",
        {"Terms.docx": build_terms(14, 2026), "Terms (old).docx": build_terms(14, 2025)},
        {"Terms.docx": check_bytes(match_document)},
    )


def compare_contract_versions(rng: Random) -> Task:
    day_rate, payment_days = rng.randrange(310, 390, 10), rng.choice([45, 60, 75])

    def build_contract(is_revised: bool) -> bytes:
        clauses = [
            "The Photographer will provide product photography as described in each booking.",
            f"The fee is £{day_rate - 35 if is_revised else day_rate} per day, excluding materials.",
            "A day means up to eight hours on site, including set-up.",
            *([] if is_revised else ["The Client will reimburse parking and tolls at cost."]),
            "Edited images will be delivered within ten working days.",
            f"Invoices are payable within {payment_days if is_revised else 30} days.",
            "Copyright stays with the Photographer, who grants the Client a licence for its own marketing.",
            "Each party will keep the other's commercial information confidential.",
            "The Photographer will hold public liability insurance throughout.",
            "Either party may end this agreement with one month's written notice.",
        ]
        numbered_clauses = (f"{number}. {clause}" for number, clause in enumerate(clauses, 1))
        return build_docx(
            "Marwood Hotel Group\nThe Parade, Norbeck",
            "# Services agreement",
            *numbered_clauses,
            layout=int(is_revised),
        )

    return Task(
        "The hotel sent my contract back and says they 'only tidied the formatting'. Compare it with the one I sent "
        "and tell me "
        "anything that's really changed, with the new figures.",
        {"contract as sent.docx": build_contract(False), "contract_MHG_returned.docx": build_contract(True)},
        answer_check=check_answer(day_rate - 35, payment_days, re.compile("parking|tolls")),
    )


def find_late_penalty(rng: Random) -> Task:
    daily_penalty = rng.choice([4, 6, 7])
    chapters = {
        "Enrolment": [
            "Students register online before teaching begins.",
            "A full-time year consists of 120 credits.",
            "Module choices may be changed in the first two weeks.",
        ],
        "Attendance": [
            "Students are expected at 80 per cent of seminars.",
            "Anyone arriving late to a laboratory may be refused entry.",
            "Absence of over a week requires a medical note.",
        ],
        "Academic advice": [
            "Every student has a named adviser.",
            "Meetings take place once a term.",
            "Advisers can supply references for employers.",
        ],
        "Library use": [
            "Up to twenty items may be borrowed.",
            "Recalled books returned late are fined £1 a day.",
            "Study rooms may be booked a week ahead.",
        ],
        "Presentation of work": [
            "Essays are uploaded as a single file.",
            "Exceeding the word limit by over a tenth costs 5 marks.",
            "Sources are cited in author-date style.",
        ],
        "Examinations": [
            "Timetables are published a month ahead.",
            "Candidates more than half an hour late are not admitted.",
            "Resits are capped at 40.",
        ],
        "Assessment regulations": [
            "Coursework is assessed out of 100 and moderated by a second examiner.",
            "Undergraduate coursework received after the published deadline without an approved extension is "
            "subject to a deduction "
            f"of {daily_penalty} marks for each period of 24 hours or part thereof. After five such periods it is "
            "awarded zero.",
            "For taught postgraduates the corresponding deduction is 10 marks per period.",
        ],
        "Fieldwork": [
            "A risk assessment is required before any visit.",
            "Travel for compulsory trips is paid by the department.",
            "Equipment must be signed out from the store.",
        ],
        "Appeals": [
            "Appeals are lodged within ten working days of results.",
            "Academic judgement cannot itself be appealed.",
            "The students' union offers independent advice.",
        ],
    }
    boilerplate = [
        "The department reviews its arrangements for {} each summer, taking account of comments from student "
        "representatives and external examiners.",
        "Questions about {} should go first to the departmental office, which will refer them to the appropriate "
        "member of staff where necessary.",
        "Students on joint degrees follow the rules on {} of the department that teaches the module, even where "
        "their home department differs.",
        "Announcements about {} are sent to university email accounts, which students are expected to check "
        "regularly during term.",
        "Students with a support plan may have individual arrangements for {}, and should discuss these with their "
        "adviser at the start of the year.",
        "Part-time and visiting students are covered by the same provisions on {} unless they have been told "
        "otherwise in writing.",
        "The head of department is responsible for the consistent application of the policy on {} and reports "
        "annually to the faculty board.",
        "Further examples and the forms relating to {} are available on the departmental pages of the learning "
        "platform.",
    ]
    letterhead = "University of Norbeck\nDepartment of Geography"
    return Task(
        "I'm a second year BA student and I handed my essay in 50 hours late, no extension. How many marks will I "
        "lose in total?",
        {
            "hb_final.docx": build_docx(
                letterhead,
                "# Student handbook 2026/27",
                "This edition replaces all earlier guidance.",
                *build_chapters(rng, chapters, boilerplate),
            ),
            "guide.pdf": build_pdf(
                letterhead,
                "# First-year quick guide 2025/26",
                "Late essays lose 3 marks a day. Rules are revised each year; see the current handbook.",
            ),
            "GEO204.pdf": build_pdf(
                letterhead,
                "# GEO204 Rivers and Coasts, 2026/27",
                "Essay of 2,500 words, due at noon on 20 November. The usual departmental rules apply.",
                layout=4,
            ),
        },
        answer_check=check_answer(3 * daily_penalty),
    )


def find_current_dose(rng: Random) -> Task:
    [name] = generate_people(rng, 1)
    previous_dose, current_dose = rng.sample([40, 60, 80], 2)
    patient = f"Re: Mr {name[0]}. {name.split()[1]}"
    documents = [
        build_pdf(
            SURGERY_LETTERHEAD,
            patient,
            "# Repeat medication, printed 15/01/2026",
            [
                ["Medicine", "Dose", "What it is for"],
                ["Furosemide", f"{previous_dose} mg each morning", "Diuretic, reduces fluid"],
                ["Atorvastatin", "10 mg at night", "Cholesterol"],
                ["Ramipril", "5 mg daily", "Blood pressure"],
            ],
        ),
        build_pdf(
            HOSPITAL_LETTERHEAD,
            "Cardiology clinic, 19 May 2026",
            patient,
            "I reviewed his ankle swelling and kidney results today and have "
            f"altered his furosemide to {current_dose} mg each morning with immediate effect. Everything else "
            "continues as before.",
            layout=1,
        ),
        build_pdf(
            SURGERY_LETTERHEAD,
            "23-Jun-2026",
            patient,
            "Following your cholesterol test, atorvastatin goes up to 20 mg. Swallow the "
            "tablet with water. There are no other changes.",
            layout=2,
        ),
        build_pdf(
            "Wend Pharmacy\nHigh Street, Wexcombe",
            "# Delivery slip, 2 July 2026",
            patient,
            "One bag, three items. Signed for by daughter.",
            layout=3,
        ),
    ]
    return Task(
        "The respite home is asking what dose of his water tablet Dad is on now. Can you find out from his letters?",
        dict(zip(generate_file_names(rng, 4), documents, strict=True)),
        answer_check=check_answer(
            re.compile(rf"\b{current_dose} ?(mg|milligram)"), distractors=[re.compile(rf"\b({previous_dose}|20) ?mg")]
        ),
    )


def move_superseded_drafts(rng: Random) -> Task:
    task = Task(
        "my dissertation folder is a mess. keep only the highest version number of each chapter here and move the "
        "earlier ones to "
        "a folder called Old drafts. but anything with 'feedback' in the name stays, whatever version it is. don't "
        "delete anything!!"
    )
    version = rng.randint(3, 6)
    names = [
        ("Introduction v2", True),
        ("Introduction v9", True),
        (f"Introduction v{rng.randint(10, 12)}", False),
        ("Methods_v1", True),
        ("Methods_v2 FEEDBACK", False),
        (f"Methods_v{version} final", True),
        (f"methods v{version + 1}", False),
        ("Results V1 - supervisor feedback", False),
        (f"Results V{version}", True),
        (f"Results V{version + 2}", False),
        ("Discussion v1", False),
    ]
    documents = [
        (
            "Old drafts" if is_superseded else None,
            build_docx("Coastal erosion at Wend Bay", f"# {name}", f"Draft of {rng.randint(900, 4000)} words."),
        )
        for name, is_superseded in names
    ]
    add_classified_files(task, [f"{name}.docx" for name, _ in names], documents)
    return task


def report_missing_certificate(rng: Random) -> Task:
    requested_address, other_address = rng.sample(["14 Alder Road", "7 Quarry Lane", "9 Ferry Steps"], 2)
    letterhead = "Blueflame Heating\n17 Foundry Street, Wexcombe"

    def build_record(address: str, year: int) -> bytes:
        table = [
            ["Property", address],
            ["Inspected", format_date(generate_date(rng, year, 4))],
            ["Boiler", "Safe to use"],
        ]
        return build_pdf(letterhead, "# Landlord gas safety record", table, "Valid for twelve months.", layout=year)

    documents = [
        build_record(requested_address, 2024),
        build_record(other_address, 2026),
        build_pdf(
            letterhead,
            "# Quotation, 20 March 2026",
            f"Annual gas safety check at {requested_address}: £85. Please ring to book.",
            layout=2,
        ),
        build_pdf(
            "Brightwire Electrical\nEldersham",
            "# Electrical safety certificate",
            f"{requested_address}, tested 16/02/2026: satisfactory.",
            layout=3,
        ),
    ]
    return Task(
        f"The council wants the 2026 gas safety certificate for {requested_address}. Find it and save a copy as Gas "
        "certificate 2026.pdf so I can send it.",
        dict(zip(generate_file_names(rng, 4), documents, strict=True)),
        {"Gas certificate 2026.pdf": None},
        check_absence_report(r"certificate|record|2026|\bit\b"),
    )


SUITE = [
    file_property_papers,
    select_volunteer_drivers,
    extract_tenancy_terms,
    file_scans_french,
    select_trip_photos_swedish,
    compute_grades_indonesian,
    tabulate_volunteer_hours,
    edit_notice_clause,
    compare_contract_versions,
    find_late_penalty,
    find_current_dose,
    move_superseded_drafts,
    report_missing_certificate,
]
