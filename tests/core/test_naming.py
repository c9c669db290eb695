from desktop_agent.core.naming import make_unique_name, natural_sort_key


def test_make_unique_name_free_name_is_unchanged():
    assert make_unique_name("a", set().__contains__, suffix=".txt") == "a.txt"


def test_make_unique_name_taken_names_get_first_free_number():
    assert make_unique_name("a", {"a.txt", "a (2).txt"}.__contains__, suffix=".txt") == "a (3).txt"
    assert make_unique_name("{a}", {"{a}"}.__contains__, counter="_{}") == "{a}_2"


def test_natural_sort_key_mixed_names_sort_by_numeric_value():
    expected = ["2", "10", "a", "Scan 2", "scan 10", "scan ²"]
    shuffled = expected[3:] + expected[:3]
    assert sorted(shuffled, key=natural_sort_key) == expected
