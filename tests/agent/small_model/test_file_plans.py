import os
import time
from string import ascii_lowercase

import pytest
from PIL import Image

import desktop_agent as da
from desktop_agent import Decision, RunStopped
from tests.support.keyed_model import Unsure, has_text, read_line
from tests.support.trees import read_texts, write_files

TYPES = "extensions"
EXCEPTIONS = "leave alone"
PARTS = "new file name is made of"
LETTERS = {
    "Post/1.txt": "Ash Surgery\n3 May 2026\nYour blood test is normal.",
    "Post/2.txt": "Volt Power\n14/06/2026\nElectricity used: 212 kWh.",
    "Post/3.txt": "Sofa World\n1 June 2026\nHuge sale, buy now!",
    "Health/old.txt": "Vaccination record",
    "Bills/old.txt": "Water statement",
}
FILING = {
    EXCEPTIONS: ["an advert"],
    "from": "Post",
    "to": "{existing folder}",
    "new names": "date and sender",
    PARTS: ["date", "sender"],
    "is it an advert": has_text("sale"),
    "folder": lambda prompt: "Health" if "blood" in prompt else "Bills",
    "date": read_line(1),
    "sender": read_line(0),
}
FILING_REQUEST = "File what is in Post by date and sender, but leave any advert"


def test_documents_are_filed_and_named_by_content(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    requests = []
    agent = create_keyed_agent("move_files", values=FILING, confirm=lambda request: not requests.append(request))
    events = list(agent.stream(FILING_REQUEST))
    assert set(read_texts(directory)) - set(LETTERS) == {
        "Health/2026-05-03 Ash Surgery.txt",
        "Bills/2026-06-14 Volt Power.txt",
    }
    assert "Post/3.txt" in read_texts(directory)
    assert [event.done for event in events if isinstance(event, da.ProgressEvent)] == [0, 1, 2, 3]
    assert "except an advert" in next(event.content for event in events if isinstance(event, da.PlanEvent))
    assert requests[0].records[0].fields[1].citation == da.Citation("Post/1.txt", "Ash Surgery")
    assert events[-1].doubts == ()


def test_every_prompt_starts_with_the_same_prefix_and_the_plan_sees_no_content(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    agent = create_keyed_agent("move_files", values=FILING)
    agent.run(FILING_REQUEST)
    prefix = agent.model.prompts[0].messages[:-1]
    assert all(prompt.messages[: len(prefix)] == prefix for prompt in agent.model.prompts)
    for prompt in agent.model.prompts:
        if "blood" in str(prompt.messages):
            assert set(prompt.schema["properties"]) <= {"type", "topic", "is it an advert", "folder", "date", "sender"}


def test_repeated_task_makes_no_model_call(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    agent = create_keyed_agent("move_files", values=FILING)
    agent.run(FILING_REQUEST)
    expected = read_texts(directory)
    agent.undo()
    agent.model.prompts.clear()
    agent.run(FILING_REQUEST)
    assert (read_texts(directory), agent.model.prompts) == (expected, [])


def test_uncertain_label_is_flagged(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    values = FILING | {"folder": lambda prompt: Unsure("Health", "Bills") if "blood" in prompt else "Bills"}
    final_event = list(create_keyed_agent("move_files", values=values).stream(FILING_REQUEST))[-1]
    assert final_event.doubts == ("Please check Post/1.txt: could also be Bills.",)


def test_unreadable_and_blank_documents_are_listed_and_the_rest_go_on(create_keyed_agent, directory):
    write_files(directory, LETTERS | {"Post/0.pdf": "%PDF broken", "Post/4.txt": " \n"})
    final_event = list(create_keyed_agent("move_files", values=FILING).stream(FILING_REQUEST))[-1]
    assert final_event.unread == ("Post/0.pdf", "Post/4.txt")
    assert {"Post/0.pdf", "Post/4.txt", "Bills/2026-06-14 Volt Power.txt"} <= set(read_texts(directory))


def test_extracted_value_cannot_add_a_path_segment(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "../../up/x: y?\n", "b.txt": "\u202e"})
    values = {PARTS: ["sender"], "sender": FILING["sender"]}
    answer = create_keyed_agent("rename_files", "rename", values=values).run("Name them by sender")
    assert sorted(read_texts(directory)) == ["b.txt", "up-x- y.txt"]
    assert "b.txt has no sender" in answer


def test_correction_amends_the_plan_and_keeps_the_rest(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    decisions = [Decision.refuse("Same, but 2.txt goes to Energy"), True]
    values = FILING | {"files": lambda prompt: ["2.txt"] if "Energy" in prompt else []}
    values["folder"] = lambda prompt: "Energy" if "Energy" in prompt else FILING["folder"](prompt)
    agent = create_keyed_agent("move_files", values=values, confirm=lambda request: decisions.pop(0))
    agent.run(FILING_REQUEST)
    expected = {"Health/2026-05-03 Ash Surgery.txt", "Energy/2026-06-14 Volt Power.txt"}
    assert set(read_texts(directory)) - set(LETTERS) == expected
    assert sum("blood" in prompt.messages[-1].content for prompt in agent.model.prompts) == 1


def test_rule_selects_by_type_and_name_and_renames_from_the_path(create_keyed_agent, directory):
    write_files(directory, {"In/Jo/a.docx": "1", "In/Jo/a DRAFT.docx": "2", "In/Al/b.PDF": "3", "In/Al/c.jpg": "4"})
    values = {TYPES: [".docx", "pdf"], EXCEPTIONS: ["any draft"], "to": "Out"}
    values |= {PARTS: [], "example file name": "Xi - z.docx", "Xi": "pupil's folder name", "z": "file name"}
    create_keyed_agent("copy_files", values=values, intent={"naming": "parts"}).run(
        "Copy all to Out by pupil as Xi - z.docx, skip any draft"
    )
    assert sorted(os.listdir(directory / "Out")) == ["Al - b.PDF", "Jo - a.docx"]


def test_folders_that_stand_for_types_need_no_reading(create_keyed_agent, directory):
    write_files(directory, {"a.jpg": "1", "b.MP3": "2", "c.xyz": "3"})
    values = {"to": "Pictures; Music", ".jpg": "Pictures", ".mp3": "Music", ".xyz": "none"}
    create_keyed_agent("move_files", values=values).run("Sort this into Pictures and Music")
    assert sorted(read_texts(directory)) == ["Music/b.MP3", "Pictures/a.jpg", "c.xyz"]


def test_photos_go_into_folders_by_exif_date_and_undated_ones_stay(create_keyed_agent, directory):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2025:11:03 10:00:00"
    Image.new("RGB", (8, 8)).save(directory / "a.jpg", exif=exif)
    Image.new("RGB", (8, 8)).save(directory / "b.jpg")
    values = {"to": "2019-{month}", EXCEPTIONS: ["undated photos"]}
    answer = create_keyed_agent("move_files", values=values).run("Sort by month, but leave undated photos")
    assert sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.jpg")) == [
        "2025-11/a.jpg",
        "b.jpg",
    ]
    assert "b.jpg has no year" in answer


@pytest.mark.parametrize(
    ("kind", "basis", "names", "expected"),
    [
        ("twin", "a file of", ["a.docx", "a.pdf", "b.docx"], ["a.pdf", "b.docx"]),
        ("version", "the latest one", ["p v2.docx", "p v10.docx", "p.docx", "q.docx"], ["p v10.docx", "q.docx"]),
    ],
)
def test_rule_selects_by_relation(create_keyed_agent, directory, kind, basis, names, expected):
    write_files(directory, {name: name for name in names})
    create_keyed_agent(
        "delete_files", "delete", basis, values={TYPES: ["docx"], "only if": "spare", "depends on": kind}
    ).run("Delete the spare ones")
    assert sorted(read_texts(directory)) == expected


def test_rule_selects_by_the_rows_of_a_table(create_keyed_agent, directory):
    write_files(directory, {f"Bills/INV{number}.txt": "x" for number in (1, 2, 12)})
    write_files(directory, {"log.csv": "No,Paid\nINV1,yes\nINV2,no\nINV12,no\n"})
    values = {"to": "Done", "sql": "SELECT * FROM log WHERE paid = 'yes'"}
    create_keyed_agent("move_files", "other files", values=values).run("Move the paid Bills to Done, see log.csv")
    assert os.listdir(directory / "Done") == ["INV1.txt"]


def test_rule_selects_by_age(create_keyed_agent, directory):
    write_files(directory, {"new.log": "1", "old.log": "2"})
    os.utime(directory / "old.log", (0, time.time() - 40 * 86400))
    values = {
        TYPES: ["log"],
        "only if": "older than a month",
        "depends on": "age",
        "files": "older than",
        "number": 1,
        "unit": "months",
    }
    create_keyed_agent("delete_files", "delete", values=values).run("Delete the logs older than a month")
    assert list(read_texts(directory)) == ["new.log"]


def test_pattern_without_match_changes_nothing(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "1"})
    answer = create_keyed_agent("delete_files", "delete", values={TYPES: ["mp4"]}).run("Delete the videos")
    assert (answer, read_texts(directory)) == ("No file matches that, so nothing was changed.", {"a.txt": "1"})


def test_deleting_everything_needs_approval(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "1"})
    with pytest.raises(RunStopped, match="needs a yes"):
        create_keyed_agent("delete_files", "delete").run("Delete the junk")


def test_named_file_that_should_stay_is_spared(create_keyed_agent, directory):
    write_files(directory, {"a.log": "1", "b.log": "2"})
    values = {TYPES: ["log"], "acts on": "all logs but a.log", EXCEPTIONS: ["a.log"]}
    create_keyed_agent("delete_files", "delete", values=values).run("Delete all logs but a.log")
    assert list(read_texts(directory)) == ["a.log"]


def test_new_name_with_spaces_is_taken_whole(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "1"})
    values = {"file": "team summary.txt", "acts on": "a.txt"}
    create_keyed_agent("rename_files", "rename", values=values).run("Call a.txt just team summary.txt")
    assert read_texts(directory) == {"team summary.txt": "1"}


def test_missing_input_is_reported_and_nothing_changes(create_keyed_agent, directory):
    write_files(directory, {"readme.txt": "1"})
    assert "gone.txt does not exist" in create_keyed_agent("delete_files", "existing file").run("Delete gone.txt")
    assert read_texts(directory) == {"readme.txt": "1"}


def test_deleting_an_entry_never_deletes_its_file(create_keyed_agent, directory):
    write_files(directory, {"scores.csv": "Name,Score\nAda,1\nBo,2\n"})
    values = {"acts on": "Ada in the scores file", "sql": "DELETE FROM scores WHERE name = 'Ada'"}
    create_keyed_agent("delete_files", "entries inside", "delete rows", values=values).run(
        "Delete Ada from the scores file"
    )
    assert read_texts(directory) == {"scores.csv": "Name,Score\nBo,2\n"}


def test_deletion_stays_inside_the_named_folder(create_keyed_agent, directory):
    write_files(directory, {"News/a.log": "1", "News/Keep/b.log": "2", "Other/c.log": "3"})
    values = {TYPES: ["log"], EXCEPTIONS: ["Keep"]}
    create_keyed_agent("delete_files", "delete", values=values).run("Delete the logs in News, but not in Keep")
    assert sorted(read_texts(directory)) == ["News/Keep/b.log", "Other/c.log"]


def test_second_job_that_the_plan_leaves_out_is_flagged(create_keyed_agent, directory):
    write_files(directory, {"cv.txt": "1", "jobs/a.txt": "2"})
    values = {"acts on": "cv.txt", "file": "cv2.txt", "new path of cv.txt": "cv2.txt"}
    final_event = list(create_keyed_agent("copy_files", values=values).stream("Copy cv.txt as cv2.txt, then zip jobs"))[
        -1
    ]
    assert "cv2.txt" in read_texts(directory)
    assert final_event.doubts[0].startswith("Nothing was done with jobs.")


@pytest.mark.parametrize(("choice", "expected_names"), [("a.pdf", {"b.jpg"}), ("other files", {"a.pdf"})])
def test_named_file_without_a_role_in_the_scope_is_asked_about(create_keyed_agent, directory, choice, expected_names):
    write_files(directory, {"a.pdf": "1", "b.jpg": "2"})
    agent = create_keyed_agent("delete_files", choice, values={"acts on": "files"}, confirm=lambda request: True)
    agent.run("Some words about deleting and a.pdf")
    assert set(read_texts(directory)) == expected_names


def test_named_file_without_a_role_is_the_one_that_moves_to_a_named_folder(create_keyed_agent, directory):
    write_files(directory, {"a.pdf": "1", "b.pdf": "2", "Archive/c.pdf": "3"})
    values = {"acts on": "files", "new path of a.pdf": "Archive"}
    create_keyed_agent("move_files", "a.pdf", values=values).run("Please move a.pdf to Archive")
    assert set(read_texts(directory)) == {"Archive/a.pdf", "b.pdf", "Archive/c.pdf"}


@pytest.mark.parametrize(
    ("destination", "expected_path"),
    [("2021; 2022; ...", "2024/a_20240302.jpg"), ("2021-01, 2021-02", "2024-03/a_20240302.jpg")],
)
def test_series_of_dates_becomes_a_destination_template(create_keyed_agent, directory, destination, expected_path):
    write_files(directory, {"a_20240302.jpg": "1"})
    create_keyed_agent("move_files", values={"to": destination}).run("Group these by when they were taken")
    assert list(read_texts(directory)) == [expected_path]


def test_files_move_out_of_subdirectories(create_keyed_agent, directory):
    write_files(directory, {"Trip/a/x.txt": "1", "Trip/y.txt": "2", "z.txt": "3"})
    create_keyed_agent("move_files", values={"from": "Trip", "to": "Trip"}).run("Undo the grouping within Trip")
    assert sorted(read_texts(directory)) == ["Trip/x.txt", "Trip/y.txt", "z.txt"]


def test_directory_itself_is_renamed(create_keyed_agent, directory):
    write_files(directory, {"Old/x.txt": "1"})
    create_keyed_agent("rename_files", "itself", values={"acts on": "Old", "new name of the folder": "Tax"}).run(
        "Call Old Tax now"
    )
    assert list(read_texts(directory)) == ["Tax/x.txt"]


def test_size_condition_selects_by_exact_path(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "", "a copy.txt": "1", "b.txt": "2"})
    values = {"only if": "is empty", "depends on": "size", "sql": "SELECT path FROM files WHERE bytes = 0"}
    create_keyed_agent("delete_files", values=values).run("Remove what is empty")
    assert sorted(read_texts(directory)) == ["a copy.txt", "b.txt"]


def test_deletion_by_content_needs_approval(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    agent = create_keyed_agent("delete_files", values={"only if": "an advert", "is it an advert": has_text("sale")})
    with pytest.raises(RunStopped, match="needs a yes"):
        agent.run("Remove any advert from Post")
    assert read_texts(directory) == LETTERS


def test_document_without_a_field_is_filed_under_its_old_name(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    values = FILING | {"sender": lambda prompt: "" if "blood" in prompt else "Volt Power"}
    answer = create_keyed_agent("move_files", values=values).run(FILING_REQUEST)
    assert "Health/1.txt" in read_texts(directory)
    assert "it has no sender, so it keeps its name" in answer


def test_rename_that_names_a_destination_also_moves(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "Volt Power\n"})
    agent = create_keyed_agent(
        "rename_files", "rename", values={"to": "Bills", PARTS: ["sender"], "sender": read_line(0)}
    )
    agent.model.rivals = ["move_files"]
    agent.model.rival_probability = 0.3
    agent.run("Name these by sender and keep them in Bills")
    assert list(read_texts(directory)) == ["Bills/Volt Power.txt"]


@pytest.mark.parametrize(
    ("target", "option", "expected_path"),
    [
        ("usual places", "several folders", "A/x_20240302.txt"),
        ("usual places", "one folder", "usual places/x_20240302.txt"),
        ("2020", "for each year", "2024/x_20240302.txt"),
    ],
)
def test_unknown_destination_is_a_name_or_a_description(create_keyed_agent, directory, target, option, expected_path):
    write_files(directory, {"x_20240302.txt": "2 March 2024", "A/a.txt": "1", "B/b.txt": "2"})
    create_keyed_agent("move_files", option, values={"to": target, "date": "2 March 2024"}).run(f"Into {target}")
    assert expected_path in read_texts(directory)


def test_example_of_a_new_name_does_not_limit_the_types(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "Volt\n", "b.md": "Ash\n"})
    values = {TYPES: ["txt"], PARTS: ["sender"], "sender": read_line(0)}
    create_keyed_agent("rename_files", "rename", values=values).run("Name them by sender, like Acme.txt")
    assert sorted(read_texts(directory)) == ["Ash.md", "Volt.txt"]


def test_file_that_may_fit_no_directory_stays_with_a_doubt(create_keyed_agent, directory):
    write_files(directory, LETTERS)
    values = FILING | {"folder": lambda prompt: Unsure("none of these", "Health") if "blood" in prompt else "Bills"}
    final_event = list(create_keyed_agent("move_files", values=values).stream(FILING_REQUEST))[-1]
    assert "Post/1.txt" in read_texts(directory)
    assert final_event.doubts == ("Please check Post/1.txt: no folder clearly fits, perhaps Health.",)


def test_directory_that_the_document_names_outweighs_an_unsure_label(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "Report for Oslo " + " ".join(letter * 4 for letter in ascii_lowercase) * 2})
    create_keyed_agent("move_files", values={"to": "Rome; Oslo", "folder": Unsure("Rome", "Oslo")}).run("Rome or Oslo")
    assert list(read_texts(directory)) == ["Oslo/a.txt"]


def test_word_of_the_example_name_is_literal_and_number_is_a_field(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "Lot 12"})
    values = {PARTS: [], "example file name": "Lot 5.txt", "5": "number", "reference number": "12"}
    create_keyed_agent("rename_files", "rename", values=values).run("Name them by lot number, like Lot 5.txt")
    assert list(read_texts(directory)) == ["Lot 12.txt"]


def test_phrase_for_the_files_is_no_request_for_new_names(create_keyed_agent, directory):
    write_files(directory, {"a.gif": "1"})
    values = {"acts on": "the .gif files", "to": "art", "new names": "gif files", PARTS: ["art"]}
    create_keyed_agent("move_files", values=values).run("The .gif files go into art")
    assert list(read_texts(directory)) == ["art/a.gif"]


@pytest.mark.parametrize(
    ("request_text", "new_names", "expected"),
    [
        ("Use _ for spaces", ["a_b_c.txt", "d_txt.txt"], ["a_b_c.txt", "d.txt", "e_f.txt"]),
        ("Put X1 in front", ["X1 a b c.txt", "X1 d.txt"], ["X1 a b c.txt", "X1 d.txt", "X1 e f.txt"]),
        ("They should end in md", ["a b c.md", "d.md"], ["a b c.md", "d.md", "e f.md"]),
        ("Use capitals", ["A B C.txt", "D.txt"], ["A B C.txt", "D.txt", "E F.txt"]),
    ],
)
def test_rule_for_names_is_derived_from_two_examples(create_keyed_agent, directory, request_text, new_names, expected):
    write_files(directory, dict.fromkeys(["a b c.txt", "d.txt", "e f.txt"], "1"))
    values = {"new name": lambda prompt: new_names["d.txt" in prompt]}
    create_keyed_agent("rename_files", values=values, intent={"naming": "pattern"}).run(request_text)
    assert sorted(read_texts(directory)) == expected


def test_renaming_by_content_is_never_left_to_a_script(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "1"})
    answer = create_keyed_agent("rename_files", intent={"naming": "content"}).run("Better names please")
    assert answer.startswith("I could not work out a rule")


def test_condition_in_the_phrase_for_the_files_limits_the_rule(create_keyed_agent, directory):
    write_files(directory, {"a_20240302.jpg": "1", "notes.txt": "2"})
    values = {"acts on": "my snaps", "to": "{year}"}
    create_keyed_agent("move_files", "pictures", values=values, intent={"select": "type"}).run("File my snaps by year")
    assert sorted(read_texts(directory)) == ["2024/a_20240302.jpg", "notes.txt"]


def test_date_that_is_not_in_the_document_is_not_used(create_keyed_agent, directory):
    write_files(directory, {"a_20240302.jpg": "1", "notes.txt": "Order prints"})
    create_keyed_agent("move_files", values={"to": "{year}", "date": "2023-10-05"}).run("File these by year")
    assert sorted(read_texts(directory)) == ["2024/a_20240302.jpg", "notes.txt"]


def test_exception_that_the_model_gives_as_the_condition_is_inverted(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "sale", "b.txt": "bill"})
    values = {"only if": "an advert", "files to leave as they are": "an advert", "to": "Out"}
    values["is it an advert"] = has_text("sale")
    create_keyed_agent("move_files", values=values, intent={"except": "yes"}).run("Into Out, but never an advert")
    assert sorted(read_texts(directory)) == ["Out/b.txt", "a.txt"]
