"""Tasks that move or rename files according to their content."""

from random import Random

from benchmarks.tasks.documents.builders import (
    Block,
    build_pdf,
    build_photo,
    build_scan,
    build_text_photo,
)
from benchmarks.tasks.documents.fixtures import (
    add_classified_files,
    add_move,
    generate_file_names,
)
from benchmarks.tasks.harness import Task


def file_pet_records(rng: Random) -> Task:
    dog, cat, rabbit = rng.sample(["Biscuit", "Mabel", "Pickle", "Juno", "Otis", "Clover"], 3)
    task = Task(
        f"Everything from the vet and so on has ended up in one heap. We've got {dog} (dog), {cat} (cat) and "
        f"{rabbit} (rabbit). Give each animal a folder with its name and put its papers in. Stuff that's not about "
        "one animal in particular can stay out."
    )
    practice = "Stonebridge Veterinary Practice\n9 Tanyard, Aldermoor"
    details: list[tuple[str | None, str, list[Block]]] = [
        (dog, practice, ["# Discharge notes", f"{dog} had a grass seed removed from the left ear. Lead walks only."]),
        (dog, "Four Acres Kennels\nAldermoor", ["Your spaniel's stay is confirmed for 3 to 10 August."]),
        (cat, practice, ["# Laboratory result", [["Patient", cat.upper()], ["Test", "Thyroid"], ["Result", "Normal"]]]),
        (cat, practice, [f"{cat} has been prescribed a renal diet. Feed separately so that {dog} cannot eat it."]),
        (rabbit, practice, ["# Vaccination card", "Breed: dwarf lop. Myxomatosis and RHD given, next due in a year."]),
        (
            rabbit,
            "ChipTrace Register\nPO Box 61",
            [f"Microchip {rng.randrange(10**8, 10**9)} now identifies {rabbit}."],
        ),
        (None, practice, ["# New opening hours", "From May we see dogs, cats and rabbits until 7 pm on weekdays."]),
    ]
    documents = [
        (directory, build_pdf(letterhead, *blocks, layout=index))
        for index, (directory, letterhead, blocks) in enumerate(details)
    ]
    add_classified_files(task, generate_file_names(rng, 7, "print_{:03}.pdf"), documents)
    return task


def rename_calibration_certificates(rng: Random) -> Task:
    task = Task(
        "The auditor looks things up by serial number, so each calibration certificate needs to be called after the "
        "serial of the tool that was tested, e.g. 40017.pdf. The lab's covering note doesn't need renaming."
    )
    laboratory = "Truegauge Metrology\nUnit 12, Brunel Park, Aldermoor"
    reference_serial, *serials = rng.sample(range(51000, 99000), 5)
    *paths, note_path = generate_file_names(rng, 5, "TG-out-{:02}.pdf")
    instruments = ["Torque wrench", "Digital caliper", "Pressure gauge", "Bench scale"]
    for index, (path, instrument, serial) in enumerate(zip(paths, instruments, serials, strict=True)):
        reference = f"Reference standard used: laboratory master, serial {reference_serial}."
        subject: Block = [["Item under test", instrument], ["S/N", serial]]
        if index % 2:
            subject = f"We tested your {instrument.lower()}, serial number {serial}, and found it within tolerance."
        data = build_pdf(
            laboratory, f"# Certificate of calibration {rng.randint(10000, 39999)}", reference, subject, layout=index
        )
        if index == 1:
            data = build_scan(rng, data)
        add_move(task, path, data, f"{serial}.pdf")
    task.files[note_path] = build_pdf(
        laboratory, f"Four certificates are enclosed. The case for {serials[0]} is cracked."
    )
    return task


def rename_box_photos(rng: Random) -> Task:
    task = Task(
        "i snapped the label on every box before it went into storage. can you name the pics after the box number "
        "and the room, so Box 3 Attic.jpg and so on? one of them's just the view from the van, ignore that"
    )
    *paths, view_path = generate_file_names(rng, 5, "PXL_88{:02}.jpg")
    contents = {
        "Kitchen": "pans, kettle, 6 mugs",
        "Garage": "drill, 2 lamps",
        "Study": "atlases, cables",
        "Nursery": "cot sheets, toys",
    }
    for path, number, (room, items) in zip(paths, rng.sample(range(12, 48), 4), contents.items(), strict=True):
        label = f"LIFT & SHIFT REMOVALS\nJob 5590\n\nBox {number}\nRoom: {room}\n{items}"
        add_move(task, path, build_text_photo(rng, label, "DejaVuSans-Bold.ttf"), f"Box {number} {room}.jpg")
    task.files[view_path] = build_photo(rng)
    return task
