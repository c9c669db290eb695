import random

import pytest

from tests.support.trees import read_texts, script, write_files


def read_tree(directory):
    return {path.relative_to(directory): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("seed", range(8))
def test_undo_from_script_restores_random_task(create_agent, directory, seed):
    generator = random.Random(seed)
    names = ["a.txt", "b.txt", "c.txt", "d/e.txt", "d/f/g.txt"]
    write_files(directory, {name: name for name in names})
    before = read_tree(directory)
    statements = [
        "append('a.txt', 'more')",
        "move('b.txt', 'x.txt')\nmove('c.txt', 'b.txt')\nmove('x.txt', 'c.txt')",
        "append('d/e.txt', 'more')\nmove('d/e.txt', 'new/deep/e.txt')",
        generator.choice(["delete('d/f')", "move('d/f', 'new/f')"]),
        "write('made/z.txt', 'z')",
    ]
    agent = create_agent(
        script("\n".join(generator.sample(statements, generator.randint(1, 5)))),
        "Done.",
        script("undo_last_errand()"),
        "Undone.",
    )
    agent.run("go")
    after = read_tree(directory)
    agent.run("undo that")
    assert read_tree(directory) == before != after
    agent.undo()
    assert read_tree(directory) == after


def test_undo_from_script_preserves_later_edits_and_other_chats(create_agent, directory):
    agent = create_agent(script("write('a.txt', '1')"), "Done.", script("undo_last_errand()"), "No.")
    agent.run("go")
    other = create_agent(script("undo_last_errand()"), "No.")
    other.run("undo")
    assert "nothing to undo" in other.model.last_result
    (directory / "a.txt").write_text("my own work")
    agent.run("undo")
    assert "cannot be put back" in agent.model.last_result and read_texts(directory) == {"a.txt": "my own work"}
