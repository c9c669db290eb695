from desktop_agent import api
from tests.support.chats import save_chat


def test_search_non_ascii_title_and_short_word_ignore_case(directory):
    with api.Data() as data:
        save_chat(data, "first", directory, [("Pay", "ÖL")])
        data.rename_chat("first", "Überweisungen")
        assert [hit.session for query in ("überweisungen", "öl") for hit in data.search_chats(query)] == ["first"] * 2
