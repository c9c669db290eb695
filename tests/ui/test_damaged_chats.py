from tests.support.trees import read_texts, write_files


def test_damaged_database_is_backed_up_with_undo_data(drive, home, directory):
    async def scenario(user):
        await user.click("OK")
        await user.run_task("hi")
        assert user.items[-1] == ("reply", "Hello.")

    write_files(home, {"chats.sqlite": "nonsense" * 999, "blobs/old": "kept"})
    drive(scenario, "Hello.", first=lambda user: user.click("Start afresh"))
    (kept,) = home.glob("damaged-*")
    assert read_texts(kept) == {"chats.sqlite": "nonsense" * 999, "blobs/old": "kept"}
