"""Tasks that create a document from the content of other documents."""

import re
from datetime import date, timedelta
from random import Random

from benchmarks.tasks.documents.builders import (
    PAGE_BREAK,
    SPANISH_MONTHS,
    Block,
    build_docx,
    build_pdf,
    build_text_photo,
    build_workbook,
    format_date,
    format_euros,
    format_pounds,
)
from benchmarks.tasks.documents.checks import check_docx, check_pdf_pages, check_records, read_pdf_pages
from benchmarks.tasks.documents.fixtures import (
    BANK_LETTERHEAD,
    generate_amount,
    generate_date,
    generate_file_names,
    generate_people,
)
from benchmarks.tasks.harness import Task


def extract_invoices_spanish(rng: Random) -> Task:
    task = Task(
        "Hazme un Excel, gastos.xlsx, con una fila por cada factura de la carpeta Proveedores: proveedor, número de "
        "factura, "
        "fecha de la factura, base imponible y total. Solo las de 2026, y ojo, que los presupuestos no cuentan."
    )
    suppliers = ["Harinas Valdemora", "Envases Riolobo", "Frío Almenar", "Gestoría Peñalba", "Lácteos Sotoverde"]
    suppliers = [*rng.sample(suppliers, 5), "Hornos Castañar", "Harinas Valdemora"]
    prefixes = ["F-", "A/", "FV", "T-", "E", "P-", "F-"]
    numbers = [f"{prefix}{number}" for prefix, number in zip(prefixes, rng.sample(range(3000, 9000), 7), strict=True)]
    records = []
    for index, path in enumerate(generate_file_names(rng, 7, "Proveedores/doc{:05}.pdf")):
        issue_date, net = (
            generate_date(rng, 2025 if index == 6 else 2026, rng.randint(1, 9)),
            generate_amount(rng, 180, 2400),
        )
        total = round(net + round(net * 0.21, 2), 2)
        number, due = numbers[index], format_date(issue_date + timedelta(30), 1)
        long_date = f"{issue_date.day} de {SPANISH_MONTHS[issue_date.month - 1]} de {issue_date.year}"
        net_text, tax_text, total_text = map(format_euros, (net, total - net, total))
        standard_table = [["Base imponible", net_text], ["IVA 21 %", tax_text], ["Total", total_text]]
        layouts: list[list[Block]] = [
            [
                "# FACTURA",
                [["Nº de factura", number], ["Fecha", format_date(issue_date, 1)], ["Vencimiento", due]],
                standard_table,
            ],
            [
                f"En Villarén, a {long_date}",
                f"# Factura {number}",
                [["Subtotal sin IVA", "Cuota IVA", "A pagar"], [net_text, tax_text, total_text]],
            ],
            [
                f"Vence: {due}",
                f"# Factura de venta {number}",
                f"Emitida el {issue_date:%d-%m-%Y}",
                [["Importe neto", net_text], ["IVA", tax_text], ["Importe total", total_text]],
            ],
            [
                f"FRA. {number}\nF. EXPEDICIÓN {issue_date:%d.%m.%y}",
                f"B.I. {net_text}\nI.V.A. {tax_text}\nTOTAL FRA. {total_text}",
            ],
            [
                f"Le remitimos la factura {number}, con fecha {long_date}, por el pedido del mes. Asciende a "
                f"{net_text} más "
                f"{tax_text} de IVA, es decir, {total_text}, que cargaremos en su cuenta el {due}."
            ],
            [
                f"# Presupuesto {number}",
                f"Fecha: {long_date}",
                standard_table,
                "Válido 30 días. La factura se emitirá tras la instalación.",
            ],
        ]
        letterhead = f"{suppliers[index]}, S.L.\nPolígono El Olmo, nave {rng.randint(2, 40)}, Villarén"
        task.files[path] = build_pdf(letterhead, "Cliente: Panadería La Espiga Azul", *layouts[index % 6], layout=index)
        records.append((number, suppliers[index].split()[1], issue_date, net, total))
    task.changes["gastos.xlsx"] = check_records(records[:5], numbers[5:])
    return task


def extract_receipt_photos(rng: Random) -> Task:
    task = Task(
        "I took photos of my receipts for the summer fair. Put them in claim.xlsx for the treasurer - shop, date "
        "and what "
        "I actually paid, one line per receipt. Leave out the petrol, I'm not claiming that."
    )
    receipts = [
        ("PENNYWISE STORES", "Paper plates", "Napkins", "TOTAL"),
        ("HOBNAIL HARDWARE", "Cable ties", "Gaffer tape", "AMOUNT DUE"),
        ("INKWELL PRINT SHOP", "A3 posters", "Raffle books", "TO PAY"),
        ("BRAMLEY FARM SHOP", "Strawberries", "Double cream", "BALANCE"),
        ("CROSSWAYS SERVICES", "Unleaded pump 2", "Unleaded can", "TOTAL"),
    ]
    records = []
    for index, path in enumerate(generate_file_names(rng, 5, "IMG_41{:02}.jpg")):
        shop, first_item, second_item, total_label = receipts[index]
        prices, discount = [generate_amount(rng, 4, 22) for _ in range(2)], 2.5 if index == 1 else 0
        purchase_date, total = generate_date(rng, 2026, 6), round(sum(prices) - discount, 2)
        entries = [(first_item, prices[0]), (second_item, prices[1]), *([("Voucher", -discount)] if discount else [])]
        entries += [(total_label, total), *([("CARD", total)] if index % 2 else [("CASH", 50), ("CHANGE", 50 - total)])]
        text_lines = [
            shop.center(28),
            "High Street, Wexcombe".center(28),
            "",
            f"{format_date(purchase_date, index + 1)}  10:4{index}",
            "-" * 28,
        ]
        text_lines += [f"{label:<20}{amount:>8.2f}" for label, amount in entries]
        task.files[path] = build_text_photo(rng, "\n".join([*text_lines, "-" * 28, "Thank you, call again"]))
        records.append((shop.split()[0], purchase_date, total))
    task.changes["claim.xlsx"] = check_records(records[:4], ["Crossways"])
    return task


def transcribe_notice_photo(rng: Random) -> Task:
    [contact] = generate_people(rng, 1)
    rules = [
        f"No more than {rng.randrange(60, 130, 5)} people may be in the hall.",
        f"Music must stop by {rng.randint(8, 11)}.30 pm.",
        f"Stack the chairs in piles of {rng.choice(['five', 'six', 'eight'])}.",
        "Take all rubbish home with you.",
        f"Return the key to {contact}.",
    ]
    first_path, second_path = generate_file_names(rng, 2, "IMG_20{:02}.jpg")
    notice = "\n".join(
        ["WEXCOMBE VILLAGE HALL", "Rules for hirers", "", *(f"{index}. {rule}" for index, rule in enumerate(rules, 1))]
    )
    poster = "QUIZ NIGHT\n\nFriday at 7 pm in the hall\nTeams of four\nBring your own snacks"
    return Task(
        "We've lost the original of the hall rules but I photographed the one on the noticeboard. Could you type it "
        "up word "
        "for word as Hall rules.docx so I can edit it? Not the other poster.",
        {
            first_path: build_text_photo(rng, notice, "DejaVuSerif.ttf"),
            second_path: build_text_photo(rng, poster, "DejaVuSans-Bold.ttf"),
        },
        {
            "Hall rules.docx": check_docx(
                "Rules for hirers", *(rule.rstrip(".") for rule in rules), excluded=["quiz night"]
            )
        },
    )


def extract_statement_pages(rng: Random) -> Task:
    [name] = generate_people(rng, 1)
    first_month = rng.randint(2, 4)
    blocks: list[Block] = [
        f"{name}\n6 Teasel Close",
        "Here are the copy statements you asked for, covering January to June 2026.",
    ]
    page_months = [0]
    for month in range(1, 7):
        for page_index in range(2 if month in (1, first_month + 1) else 1):
            heading = f"# Statement for {date(2026, month, 1):%B %Y}" if page_index == 0 else "# Transactions continued"
            days = sorted(rng.sample(range(1 + 14 * page_index, 15 + 14 * page_index), 8))
            rows = [
                [
                    f"{day:02}/{month:02}/26",
                    rng.choice(["Pennywise Stores", "Lumen Energy", "Cash machine", "Bus pass"]),
                    format_pounds(generate_amount(rng, 3, 90)),
                ]
                for day in days
            ]
            blocks += [PAGE_BREAK, heading, f"{name}, current account", [["Date", "Details", "Paid out"], *rows]]
            page_months.append(month)
        if month == first_month:
            blocks += [
                PAGE_BREAK,
                "# Dreaming of a new car?",
                "Ask about our personal loans. Apply before the end of May for our lowest rate.",
            ]
            page_months.append(0)
    data = build_pdf(BANK_LETTERHEAD, *blocks)
    months = (first_month, first_month + 1)
    expected_pages = [page for page, month in zip(read_pdf_pages(data), page_months, strict=True) if month in months]
    month_names = " and ".join(f"{date(2026, month, 1):%B}" for month in months)
    return Task(
        f"The letting agent wants my {month_names} bank statements but the bank sent six months in one PDF. Save "
        "just the pages "
        "for those two months, in order, as for agent.pdf. No cover letter or adverts.",
        {"eDocs_88213.pdf": data},
        {"for agent.pdf": check_pdf_pages(expected_pages)},
    )


def merge_renewal_letters(rng: Random) -> Task:
    people, amounts = generate_people(rng, 9), rng.sample(range(32, 95), 9)
    statuses = [("No", ""), ("No", ""), ("No", "Prefers large print"), ("No", ""), ("No", "Resigned in January")]
    statuses += [("Yes", "")] * 3 + [("Yes", "Paid by cheque")]
    rows = [
        (*person.split(), f"{index + 2} Linden Way", amounts[index], *statuses[index])
        for index, person in enumerate(people)
    ]
    task = Task(
        "Using the reminder template, do a Word letter for each member who hasn't paid this year's subs, except "
        "anyone who has "
        "left the society. Put them in a folder called Reminders, each named with just the surname, e.g. Smith.docx.",
        {
            "members.xlsx": build_workbook(
                {"2026": [("First name", "Surname", "Address", "Subs (£)", "Paid?", "Notes"), *sorted(rows)]}
            ),
            "reminder template.docx": build_docx(
                "Wexcombe Allotment Society\nThe Hut, Marlpit Lane",
                "[Full name]\n[Address]",
                "Dear [First name],",
                "Our records show that your subscription of **£[Amount]** is still outstanding.",
                "Please pay at the hut on any Sunday morning.",
                "Yours sincerely,\nThe Secretary",
                layout=1,
            ),
        },
    )
    for index, (first_name, surname, address, amount, *_) in enumerate(rows):
        check = check_docx(
            f"Dear {first_name}",
            people[index],
            address,
            amount,
            "still outstanding",
            "Wexcombe Allotment Society",
            excluded=[re.compile(r"\[\w"), *(person for person in people if person != people[index])],
        )
        task.changes[f"Reminders/{surname}.docx"] = check if index < 4 else None
    return task


def write_refund_letter(rng: Random) -> Task:
    [name] = generate_people(rng, 1)
    task = Task(
        "The dishwasher has packed up and I want my money back. Write a short letter from me to the shop, refund "
        "letter.docx, "
        "quoting the order number, the date I ordered it and what I paid for the machine itself (not delivery or "
        "fitting). "
        "It's all in the paperwork here, my name too."
    )
    numbers = [f"VL-{number}" for number in rng.sample(range(100000, 999999), 2)]
    order_date, price = generate_date(rng, 2026, rng.randint(5, 9)), rng.randint(320, 520) + 0.99
    first_path, second_path, third_path = generate_file_names(rng, 3, "download ({}).pdf")
    letterhead, addressee = "Voltline Electricals\n40 High Street, Norbeck", f"{name}\n6 Teasel Close, Wexcombe"
    charges = [
        ["Aquamere DW60 dishwasher", price],
        ["Delivery", 25],
        ["Installation", 45],
        ["Charged to card", price + 70],
    ]
    task.files = {
        first_path: build_pdf(
            letterhead,
            addressee,
            "# Thanks for your order",
            [
                ["Customer no.", "C-20417"],
                ["Order ref", numbers[0]],
                ["Placed", format_date(order_date, 2)],
                ["Delivery", format_date(order_date + timedelta(6), 2)],
            ],
            [[label, format_pounds(amount)] for label, amount in charges],
        ),
        second_path: build_pdf(
            letterhead,
            addressee,
            "# Thanks for your order",
            [["Order ref", numbers[1]], ["Placed", "19-Feb-2025"], ["Aquamere W8 washing machine", "£289.00"]],
        ),
        third_path: build_pdf(
            "Hobnail Appliances\nWexcombe",
            addressee,
            "# Quotation",
            "Aquamere DW60 dishwasher, supply only: £569.00.",
            layout=1,
        ),
    }
    task.changes["refund letter.docx"] = check_docx(
        name.split()[1],
        "Voltline",
        numbers[0],
        order_date,
        price,
        re.compile("refund|money back|reimburs"),
        excluded=[numbers[1]],
    )
    return task
