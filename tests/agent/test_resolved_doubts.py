from desktop_agent import Decision, call
from tests.support.keyed_model import KeyedModel, Unsure
from tests.support.trees import write_files


def test_doubt_of_redirected_file_is_removed(create_agent, directory):
    write_files(directory, {"a.txt": "first letter", "b.txt": "second letter"})
    organize = call("organize_files", action="move", files={"patterns": ["*.txt"]}, folders=["Health", "Bills"])
    model = KeyedModel("", values={"folder": Unsure("Health", "Bills")}, texts=[organize, "Filed."], capable=True)
    decision = Decision.override_destinations({"Health/a.txt": "Bills/"})
    *_, final_event = create_agent(model=model, confirm=lambda request: decision).stream("File them")
    assert final_event.doubts == ("Please check b.txt: could also be Bills.",)
