"""Held-out tasks that move or rename documents by their content."""

from datetime import date, timedelta
from random import Random

from benchmarks.tasks.documents.builders import Block, build_pdf, build_scan, format_date, format_pounds
from benchmarks.tasks.documents.fixtures import (
    add_classified_files,
    add_move,
    generate_amount,
    generate_date,
    generate_file_names,
    generate_people,
)
from benchmarks.tasks.harness import Task


def file_rental_documents(rng: Random) -> Task:
    """Every document has the home address of the landlord; only the body identifies the property."""
    landlord, tenant = generate_people(rng, 2)
    streets = rng.sample(["Quarry Street", "Tanner Row", "Heron Close", "Maltings Road", "Vicarage Hill"], 3)
    first_address, second_address, home_address = (f"{rng.randint(2, 70)} {street}, Stowbury" for street in streets)
    first_street, second_street, _ = streets
    specifications = [
        (first_street, "Hartop Heating", "Gas safety record", f"Inspected at {first_address}. Boiler and hob: pass."),
        (first_street, "Stowbury Lettings", "Rent statement", f"Property: {first_address}\nTenant: {tenant}"),
        (first_street, "Quillon Locks", "Invoice", f"Replaced the front door lock at {first_address}."),
        (second_street, "Hartop Heating", "Invoice", f"Fitted a new radiator valve. Job address: {second_address}."),
        (second_street, "Stowbury Borough Council", "Licence renewal", f"Your licence for {second_address} is due."),
        (None, "Lidgate Water", "Your water bill", f"Supply address: {home_address}"),
    ]
    documents = []
    for index, (directory, sender, heading, body) in enumerate(specifications):
        data = build_pdf(
            f"{sender}\nPO Box {rng.randint(10, 99)}, Stowbury",
            f"{landlord}\n{home_address}",
            format_date(generate_date(rng, 2026, rng.randint(3, 11)), index),
            f"# {heading}",
            body,
            [["Reference", rng.randint(20000, 89999)], ["Amount", format_pounds(generate_amount(rng, 70, 600))]],
            layout=index,
        )
        documents.append((directory, build_scan(rng, data) if index in (2, 4) else data))
    task = Task(
        f"I let out two flats and the paperwork has got all mixed up. Can you sort it into a folder for each, "
        f"{first_street} and {second_street}? Anything that's about my own house can stay where it is.",
        forbid_extra_files=True,
    )
    add_classified_files(task, generate_file_names(rng, len(documents), "doc{:03}.pdf"), documents)
    return task


def rename_monthly_payslips(rng: Random) -> Task:
    """Each payment date is in the month after the pay period, and one document is not a payslip."""
    [employee] = generate_people(rng, 1)
    letterhead = "Fernhurst Garden Centre Ltd\nPayroll Office, Nursery Lane, Stowbury"
    *payslip_paths, letter_path = generate_file_names(rng, 6, "download ({}).pdf")
    task = Task(
        "The mortgage broker wants my payslips and the file names are useless. Please rename them like "
        "Payslip 2026-01.pdf, going by the month I worked rather than the day I got paid.",
        forbid_extra_files=True,
    )
    first_month = rng.randint(4, 7)
    for index, path in enumerate(payslip_paths):
        month = first_month + index
        payment_date = date(2026, month + 1, 14)
        gross = generate_amount(rng, 1900, 2400)
        deductions = round(gross * 0.16, 2)
        period_end = payment_date.replace(day=1) - timedelta(1)
        data = build_pdf(
            letterhead,
            "# Payslip",
            [
                ["Employee", employee],
                ["Payment date", format_date(payment_date, 1)],
                ["Pay period", f"{format_date(date(2026, month, 1))} to {format_date(period_end)}"],
            ],
            [
                ["Gross pay", format_pounds(gross)],
                ["Tax and National Insurance", format_pounds(deductions)],
                ["Net pay", format_pounds(gross - deductions)],
            ],
            layout=2,
        )
        add_move(task, path, build_scan(rng, data) if index < 2 else data, f"Payslip 2026-{month:02}.pdf")
    task.files[letter_path] = build_pdf(
        letterhead,
        format_date(generate_date(rng, 2026, 2)),
        f"Dear {employee},",
        "# Workplace pension",
        "You have been enrolled in the company pension scheme. You do not need to do anything.",
        layout=2,
    )
    return task


def file_consent_slips_french(rng: Random) -> Task:
    """The decisions are in free text, and the blank form must not move."""
    trip_day = rng.randint(13, 28)
    replies = [
        ("Oui", "J'autorise mon enfant à participer à la sortie."),
        ("Oui", "C'est d'accord. Attention, mon enfant ne mange pas d'arachides."),
        ("Oui", "Oui pour la sortie, mais je ne pourrai pas accompagner la classe."),
        ("Non", "Je n'autorise pas mon enfant à participer à la sortie."),
        ("Non", "Désolés, nous avons un rendez-vous médical ce jour-là : notre enfant ne viendra pas."),
    ]
    surnames = rng.sample(["Vaudrey", "Lespinas", "Carrel", "Montagnon", "Thévenin", "Roussange", "Delorme"], 5)
    first_names = rng.sample(["Léonie", "Malo", "Inès", "Gaspard", "Nour", "Émile", "Capucine"], 5)

    def build_slip(pupil: str, reply: str, signature: str) -> bytes:
        blocks: list[Block] = [
            "# Coupon-réponse",
            f"Sortie à l'aquarium du {trip_day} mai 2027, classe de CE2",
            f"Nom de l'élève : {pupil}",
            f"Réponse des parents : {reply}",
            f"Signature : {signature}",
        ]
        return build_pdf("École des Trois Tilleuls\n4 rue du Lavoir, Valbrenne", *blocks, font_size=12)

    documents: list[tuple[str | None, bytes]] = []
    for index, ((directory, reply), first_name, surname) in enumerate(zip(replies, first_names, surnames, strict=True)):
        data = build_slip(f"{first_name} {surname}", reply, f"{rng.choice(['M.', 'Mme'])} {surname}")
        documents.append((directory, build_scan(rng, data) if index in (1, 3) else data))
    documents.append((None, build_slip(*["." * 40] * 3)))
    task = Task(
        "J'ai reçu les coupons des parents pour la sortie à l'aquarium. Tu peux les ranger dans deux dossiers, Oui "
        "et Non, selon que l'enfant vient ou pas ? Le modèle vierge reste où il est.",
        forbid_extra_files=True,
    )
    add_classified_files(task, generate_file_names(rng, len(documents), "document_{:02}.pdf"), documents)
    return task
