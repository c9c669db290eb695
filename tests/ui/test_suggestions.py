import pytest

from desktop_agent.api.sample_workspace import create_sample_workspace
from desktop_agent.core.errors import SetupError
from desktop_agent.documents.readers import registry as readers
from desktop_agent.ui.chat import welcome
from desktop_agent.ui.chat.suggestions import suggest_tasks


def list_requests(directory):
    return [suggestion.request for suggestion in suggest_tasks(directory)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "Export 2024\n\nId;Shop;Betrag\n1;A;1,50\n2;B;2,25\n3;A;4,10\n",
            "What is the total Betrag for each Shop in t.csv?",
        ),
        ("Item,Price\na,1.5\nb,2.5\n", "Which row of t.csv has the highest Price?"),
        ("Year,Team\n2020,Red\n2021,Blue\n2022,Red\n", "How many rows are there for each Team in t.csv?"),
        ("", "Summarise t.csv"),
        ('a,"b\n\0\0', "Summarise t.csv"),
    ],
)
def test_suggestion_for_table_uses_its_columns(directory, content, expected):
    (directory / "t.csv").write_text(content)
    assert list_requests(directory)[0] == expected


def test_suggestions_for_descriptive_file_names_omit_renaming(directory):
    for name in ("lease.pdf", "tax 2024.pdf", "insurance.pdf", "~$lock.docx"):
        (directory / name).write_text(name)
    requests = list_requests(directory)
    assert requests[0].startswith("File the documents")
    assert not any("Rename" in request or "lock" in request for request in requests)


def test_sample_button_creates_new_directory_and_suggests_tasks_for_it(drive, tmp_path, monkeypatch):
    async def scenario(user):
        await user.click("Try it on a sample folder")
        await user.click("What is the total Amount for each Category in payments.csv?")

    documents_directory = tmp_path / "Documents"
    existing_file = documents_directory / "Sample folder" / "payments.csv"
    existing_file.parent.mkdir(parents=True)
    existing_file.write_text("existing")
    monkeypatch.setattr(welcome, "get_documents_directory", lambda: documents_directory)
    drive(scenario)
    sample_directory = documents_directory / "Sample folder 2"
    assert existing_file.read_text() == "existing"
    assert [request.split()[0] for request in list_requests(sample_directory)] == ["File", "Rename", "List", "What"]
    documents = [file for file in sample_directory.iterdir() if file.suffix != ".csv"]
    assert len(documents) == 7
    assert all("fictional" in readers.read_text(str(file), file.suffix) for file in documents)


def test_sample_workspace_in_unusable_parent_raises_setup_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="sample folder cannot be created"):
        create_sample_workspace(tmp_path / "file", "Sample")
