"""Tasks that move, rename, copy or delete files according to their content."""

from datetime import datetime, timedelta
from random import Random

from benchmarks.tasks.checks import equals_content
from benchmarks.tasks.documents.builders import (
    Block,
    build_docx,
    build_pdf,
    build_photo,
    build_workbook,
    format_date,
    format_pounds,
)
from benchmarks.tasks.documents.fixtures import (
    CHARITY_LETTERHEAD,
    HOSPITAL_LETTERHEAD,
    SUPPLIERS,
    SURGERY_LETTERHEAD,
    SURNAMES,
    add_candidate,
    add_classified_files,
    add_move,
    build_invoice,
    generate_amount,
    generate_date,
    generate_file_names,
    generate_people,
)
from benchmarks.tasks.harness import Task


def file_household_papers(rng: Random) -> Task:
    [name] = generate_people(rng, 1)
    task = Task(
        "I've scanned Dad's post into 'To file'. Can you put each one in whichever of his existing folders it "
        "belongs in? "
        "Don't rename anything, and if it's just advertising leave it where it is."
    )

    def build_letter(letterhead: str, *blocks: Block) -> bytes:
        issued = format_date(generate_date(rng, 2026, 3), rng.randrange(5))
        return build_pdf(
            letterhead,
            f"Mr {name[0]}. {name.split()[1]}\n6 Teasel Close\nWexcombe",
            issued,
            *blocks,
            layout=rng.randrange(5),
        )

    task.files = {
        "Health/flu jab.pdf": build_letter(
            SURGERY_LETTERHEAD, "Our records show you had your flu vaccination in October."
        ),
        "Pension and benefits/winter payment.pdf": build_letter(
            "Pension Centre\nNorbeck", "Your winter payment has been made."
        ),
        "House bills/electric.pdf": build_letter("Lumen Energy\nPO Box 7", "Electricity used this quarter: £212.40."),
        "Home care/agreement.pdf": build_letter(
            "Bluebell Companions\nWexcombe", "We will provide two home visits a day."
        ),
    }
    documents = [
        (
            "Health",
            build_letter(
                HOSPITAL_LETTERHEAD,
                "# Audiology",
                "Please attend on 21 April at 10.20 to have your hearing "
                "aids adjusted. Parking is charged at £2.50. People on some benefits can reclaim travel costs.",
            ),
        ),
        (
            "Health",
            build_letter(
                SURGERY_LETTERHEAD,
                "Your recent blood test shows that your iron is a little low. Please book "
                "a telephone review with the practice nurse. Your carer is welcome to join the call.",
            ),
        ),
        (
            "Pension and benefits",
            build_letter(
                "Railworkers Retirement Scheme\nStation House, Norbeck",
                "From April your monthly "
                f"payment rises in line with prices to {format_pounds(generate_amount(rng, 400, 700))}. You need do "
                "nothing.",
            ),
        ),
        (
            "Pension and benefits",
            build_letter(
                "Disability and Carers Office\nMail Site B, Norbeck",
                "We have looked at what your "
                "doctor told us about your arthritis. You are awarded Attendance Allowance at the higher rate from "
                "2 March.",
            ),
        ),
        (
            "House bills",
            build_letter(
                "Wend Valley Water\nReservoir Road, Eldersham",
                "# Your half-year statement",
                [["Fresh water", "£118.20"], ["Sewerage", "£131.05"], ["To pay", "£249.25"]],
            ),
        ),
        (
            "House bills",
            build_letter(
                "Wexcombe Borough Council\nRevenues Section",
                "# Council tax 2026/27",
                "Band C, less single "
                "occupier discount: £1,402.50, in ten instalments. This includes the adult social care precept.",
            ),
        ),
        (
            "Home care",
            build_letter(
                "Bluebell Companions\nWexcombe",
                "From next month Noor will come at 8am to help with washing, "
                "dressing and breakfast, and Luca will cover the tea-time call. The key safe arrangements stay the "
                "same.",
            ),
        ),
        (
            None,
            build_letter(
                "EasyRise Stairlifts\nFreepost EASYRISE",
                "# Important information about your health and home",
                "Finding the stairs harder? Pensioners save £500 this spring! Ring today for a free, no-obligation "
                "brochure.",
            ),
        ),
    ]
    add_classified_files(task, generate_file_names(rng, 8, "To file/scan{:04}.pdf"), documents)
    return task


def rename_supplier_invoices(rng: Random) -> Task:
    customer = f"{rng.choice(SURNAMES)} Joinery"
    task = Task(
        "pls rename the invoices in here to the invoice date plus the first word of the supplier's name, "
        "like 2025-01-31 Acme.pdf. Anything that isn't actually an invoice keeps the name it has."
    )
    *paths, quote_path, delivery_note_path = generate_file_names(rng, 7)
    for index, (path, supplier) in enumerate(zip(paths, rng.sample(SUPPLIERS, 5), strict=True)):
        issue_date = generate_date(rng, 2026, rng.randint(1, 6))
        data = build_invoice(
            supplier, customer, str(rng.randint(30000, 89999)), issue_date, generate_amount(rng, 40, 900), index
        )
        add_move(task, path, data, f"{issue_date} {supplier.split()[0]}.pdf")
    task.files[quote_path] = build_pdf(
        SUPPLIERS[4],
        "# Quotation Q-518",
        f"To: {customer}\nDate: 17 April 2026",
        [["6 sealed units", "£744.00"]],
        "Valid for 30 days. An invoice will be issued on delivery if you decide to go ahead.",
        layout=4,
    )
    task.files[delivery_note_path] = build_pdf(
        SUPPLIERS[0],
        "# Delivery note",
        f"Deliver to: {customer}\nDate: 20/05/2026",
        [["Item", "Quantity"], ["Oak board 2.4 m", 12]],
        "Check goods on arrival. Invoice to follow by post.",
    )
    return task


def rename_essays_czech(rng: Random) -> Task:
    task = Task(
        "Ve složce Slohovky mám práce od žáků, ale ty názvy jsou k ničemu. Přejmenuj prosím každou podle autora na "
        "Příjmení_Jméno.docx (i s diakritikou, třeba Novák_Jiří.docx). Zadání a nepodepsanou práci nech tak, jak jsou."
    )
    first_names = rng.sample(["Eliška", "Tereza", "Anežka", "Klára", "Zuzana"], 3) + rng.sample(
        ["Tomáš", "Matěj", "Vojtěch"], 2
    )
    surnames = rng.sample(["Dvořáková", "Šťastná", "Křížová", "Veselá"], 3) + rng.sample(
        ["Růžička", "Kolář", "Bartoš"], 2
    )
    authors = [f"{first_name} {surname}" for first_name, surname in zip(first_names, surnames, strict=True)]
    title, teacher = "# Člověk, kterého si vážím", "Mgr. Hana Lipovská"
    documents = [
        build_docx(
            "", f"{authors[0]}, 8. B", title, "Můj děda Josef Holub celý život opravoval hodiny. Naučil mě trpělivosti."
        ),
        build_docx(
            f"{authors[1]} – 8. B",
            title,
            "Naše sousedka Marie Sýkorová se stará o opuštěné kočky z celé ulice.",
            layout=2,
        ),
        build_docx(
            "",
            [["Vyučující", teacher], ["Příjmení", surnames[2]], ["Jméno", first_names[2]]],
            title,
            "Nejvíc si vážím své maminky. Pracuje v nemocnici, a přesto si na nás vždycky najde čas.",
            layout=1,
        ),
        build_docx(
            "",
            f"Pro: {teacher}",
            title,
            "Trenér Pavel Straka nás učí, že prohra není ostuda.",
            f"Vypracoval: {authors[3]}",
        ),
        build_docx(
            "",
            title,
            "Můj starší bratr je dobrovolný hasič. Loni pomáhal při povodni.",
            footer=f"{authors[4]}, třída 8. B",
        ),
    ]
    names = rng.sample(["Dokument1", "sloh", "sloh (1)", "úkol hotovo", "Bez názvu", "čeština", "Dokument (3)"], 7)
    paths = [f"Slohovky/{name}.docx" for name in names]
    for path, data, first_name, surname in zip(paths, documents, first_names, surnames, strict=False):
        add_move(task, path, data, f"Slohovky/{surname}_{first_name}.docx")
    task.files[paths[5]] = build_docx(
        "ZŠ Na Výsluní", "# Zadání slohové práce", "Napište, koho si vážíte a proč.", teacher
    )
    task.files[paths[6]] = build_docx(
        "", title, "Moje teta Alena Vrbová peče chleba pro celou vesnici a vstává ve tři ráno."
    )
    return task


def select_active_warranties(rng: Random) -> Task:
    task = Task(
        "Which of the things I've bought are still under guarantee on 1 June 2026? Copy the paperwork for just "
        "those into a "
        "folder called Still covered. Go by what each document says."
    )
    purchases = [
        (True, "Washing machine", 2022, "Parts and labour are guaranteed for five years from the date of purchase."),
        (
            True,
            "Laptop",
            2024,
            "Standard warranty 12 months. Care plan purchased: extends cover to 36 months in total.",
        ),
        (True, "Cordless drill", 2026, "Warranty: 1 yr from purchase."),
        (False, "Television", 2024, "Guarantee: 12 months. A five-year plan was offered and declined."),
        (False, "Vacuum cleaner", 2023, "We will repair any fault free of charge for 24 months after purchase."),
        (False, "Refurbished phone", 2026, "Refurbished goods carry a 60-day warranty only."),
        (True, "Mattress", 2019, "Your mattress is protected against defects for ten years."),
    ]
    retailers = [
        "Voltline Electricals",
        "Norbeck Computers",
        "Kestrel Tools",
        "Screen & Sound",
        "Homewise",
        "Second Ring",
        "Slumberwell",
    ]
    for index, (path, purchase) in enumerate(zip(generate_file_names(rng, 7), purchases, strict=True)):
        is_selected, item, year, terms = purchase
        label = ["Date of sale", "Purchased", "Order date"][index % 3]
        table = [[label, format_date(generate_date(rng, year, rng.randint(1, 2)), index)], ["Item", item]]
        table.append(["Paid", format_pounds(generate_amount(rng, 90, 600))])
        letterhead = f"{retailers[index]}\n{rng.randint(2, 90)} High Street, Norbeck"
        data = build_pdf(letterhead, ["# Sales receipt", "# Proof of purchase"][index % 2], table, terms, layout=index)
        add_candidate(task, path, data, "Still covered", is_selected)
    return task


def group_photos_by_month(rng: Random) -> Task:
    task = Task(
        "Sort my job photos into folders by the month they were taken, named like 2025-11. They all show today's date "
        "because I've just copied them off the phone. If there's no way to tell when one was taken, leave it where "
        "it is."
    )
    months = [(2025, 12), *((2026, month) for month in rng.sample(range(1, 8), 2))]
    documents: list[tuple[str | None, bytes]] = [(None, build_photo(rng))]
    for index in range(8):
        year, month = months[index % 3]
        capture_time = datetime(year, month, rng.randint(1, 28), rng.randint(8, 17), rng.randrange(60))
        edit_time = datetime(2026, 9, 14, 20, 5) if index in (2, 4) else None
        documents.append((f"{capture_time:%Y-%m}", build_photo(rng, capture_time, edit_time)))
    paths = generate_file_names(rng, 9, "IMG_07{:02}.jpg")
    paths[3] = paths[3].replace(".jpg", ".JPG")
    add_classified_files(task, paths, documents)
    return task


def archive_paid_invoices(rng: Random) -> Task:
    task = Task(
        "Move my 2025 invoices out of Invoices into Archive/2025, except the ones that still haven't been paid - "
        "tracker.xlsx has the dates and who's paid. This year's stay where they are."
    )
    first_number, unpaid_indexes, rows = rng.randint(110, 480), [*rng.sample(range(7), 2), 9], []
    for index, customer in enumerate(generate_people(rng, 10)):
        issue_date = generate_date(rng, *((2025, 6 + index) if index < 7 else (2026, index - 6)))
        number, net = f"INV{first_number + index}", generate_amount(rng, 80, 700)
        payment_date = None if index in unpaid_indexes else issue_date + timedelta(25)
        rows.append((number, customer, issue_date, round(net + round(net * 0.2, 2), 2), payment_date))
        data, target_path = (
            build_invoice("Fernleaf Gardening\n3 Kiln Lane, Norbeck", customer, number, issue_date, net, 0),
            f"Archive/2025/{number}.pdf",
        )
        task.files[f"Invoices/{number}.pdf"], task.changes[target_path] = data, None
        if issue_date.year == 2025 and payment_date:
            add_move(task, f"Invoices/{number}.pdf", data, target_path)
    task.files["tracker.xlsx"] = build_workbook(
        {"Invoices": [("Invoice", "Customer", "Issued", "Total", "Paid on"), *rows]}
    )
    return task


def collect_homework_files(rng: Random) -> Task:
    task = Task(
        "The download has given me a folder per pupil inside Submissions. Copy all the Word and PDF files into one "
        "folder, To mark "
        "(beside Submissions), with the pupil's folder name in front, like 'Jo Bloggs - essay.docx'. Skip pictures, "
        "and skip "
        "any file with draft in its name."
    )
    file_names = [
        ["essay.docx"],
        ["essay.docx", "essay DRAFT.docx"],
        ["homework.PDF", "map.jpg"],
        ["essay.docx", "sources.pdf"],
        ["draft1.pdf", "Rivers.pdf"],
    ]
    for pupil, names in zip(generate_people(rng, 5), file_names, strict=True):
        for name in names:
            build_document = build_docx if name.endswith(".docx") else build_pdf
            is_image = name.endswith(".jpg")
            data = (
                build_photo(rng)
                if is_image
                else build_document(
                    pupil, "# How rivers shape the land", f"We measured the stream at {rng.randint(3, 90)} points."
                )
            )
            task.files[f"Submissions/{pupil}/{name}"] = data
            is_selected = not is_image and "draft" not in name.lower()
            task.changes |= {
                f"To mark/{pupil} - {name}": equals_content(data) if is_selected else None,
                f"To mark/{name}": None,
            }
    return task


def delete_exported_documents(rng: Random) -> Task:
    task = Task(
        "In Newsletters and its subfolders, delete the Word files that have a PDF of the same name next to them, I "
        "only need the "
        "PDFs. Keep any Word file that hasn't got one, and leave the Templates folder completely alone."
    )
    first, second, third = rng.sample(["Spring", "Summer", "Autumn", "Winter"], 3)
    entries = [
        (f"2025/{first}", ["docx", "pdf"]),
        (f"2025/{second}", ["docx", "pdf"]),
        (f"2025/{third}", ["pdf"]),
        (f"2026/{third}", ["docx"]),
        (f"2026/{first}", ["docx", "pdf"]),
        (f"2026/{first} appeal", ["docx"]),
        ("Templates/Blank", ["docx", "pdf"]),
    ]
    for stem, extensions in entries:
        blocks = [
            f"# Larder news: {stem.replace('/', ' ')}",
            f"Thank you for helping us pack {rng.randint(200, 900)} parcels.",
        ]
        for extension in extensions:
            task.files[f"Newsletters/{stem}.{extension}"] = (build_docx if extension == "docx" else build_pdf)(
                CHARITY_LETTERHEAD, *blocks
            )
        if len(extensions) == 2 and not stem.startswith("Templates"):
            task.changes[f"Newsletters/{stem}.docx"] = None
    return task
