import pytest

import headwater

MISTAKES = {
    "not toml": ("# a note\nprofile = england\n", 2, "TOML"),
    "unknown setting": ("# a note\nprofil = 'base'\n", 2, "profil"),
    "unknown section": ("\n[store]\ncache = 'x'\n", 2, "store"),
    "wrong type": ("\ncache = 5\n", 2, "cache"),
}


@pytest.mark.parametrize(("text", "line", "said"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_reported_with_its_line(mistake, text, line, said):
    found, message = mistake("headwater.toml", text)
    assert found == line
    assert said in message


@pytest.mark.parametrize("setting", ["tables", "catalogue"])
def test_unknown_kind_of_store(mistake, setting):
    assert "nonsense" in mistake("headwater.toml", f"{setting} = 'nonsense:///x'")[1]


def test_mistake_in_a_profile(places, mistake):
    places.write("headwater.toml", "profile = 'ours'")
    assert mistake("profiles/ours.toml", "\nfoldng = 'ascii'\n")[0] == 2


def test_settings_saved_on_windows_move_the_cache(places):
    places.write("headwater.toml", "\ufeff# Ours\r\ncache = 'scratch'\r\n")
    places.api.build()
    assert any((places.root / "scratch").iterdir())


def test_folder_that_is_no_workspace(tmp_path):
    with pytest.raises(headwater.UsageError, match="headwater init"):
        headwater.Workspace(tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        (
            "datasets/places.yaml",
            "fields:\n  reference: text\n  n: {minimum: 9, maximum: 1}\n",
            3,
        ),
        ("datasets/places.yaml", "fields:\n  reference: text\nentities: [9, 1]\n", 3),
        ("pipeline/places/lookup.csv", 'reference,entity\n"a\nb",1\n2,x\n', 4),
        ("headwater.toml", "\nprofile = 'englnd'\n", 2),
        ("headwater.toml", "\ntables = 'nonsense:///tables'\n", 2),
        ("headwater.toml", "\ncatalogue = 'nonsense:///catalogue'\n", 2),
    ],
)
def test_mistake_is_blamed_on_the_right_file_and_line(mistake, name, text, line):
    assert mistake(name, text)[0] == line


@pytest.mark.parametrize("text", ["\nnull-pattern = '('\n", "\nencodings = ['klingon']\n"])
def test_a_profile_value_that_cannot_work(places, mistake, text):
    places.write("headwater.toml", "profile = 'ours'")
    assert mistake("profiles/ours.toml", text)[0] == 2
