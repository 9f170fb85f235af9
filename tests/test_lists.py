"""Lists as editors, spreadsheets and the data sets' makers save them."""

import unicodedata

import pytest
from helpers import source_classes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tsda import InputError
from tsda.datasets.labels import class_numbers
from tsda.datasets.listing import list_entries

EXPECTED = [("b/café, 1.avi", "walk"), ("a/x.avi", "run")]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def labelled(data):
    entries = list_entries(data)
    classes = source_classes(data, entries, {})
    names = [classes[k] for k in class_numbers(data, entries, classes, {})]
    return [("/".join(e.path.parts[-2:]), name) for e, name in zip(entries, names, strict=True)]


@pytest.fixture
def read(tmp_path):
    touch(tmp_path, *dict(EXPECTED))

    def run(text, name="list.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return labelled(tmp_path / name)

    return run


@pytest.mark.parametrize(
    "text",
    [
        '"b/café, 1.avi",walk\na/x.avi,run',
        '\ufeffpath,label\r\n"b/café, 1.avi",walk\r\na/x.avi,run\r\n,\r\n',
        "File Name;Class\rb\\café, 1.avi;walk\ra\\x.avi; run \r",
        "sep=;\nDatei;Klasse\nb/café, 1.avi;walk\na/x.avi;run\n",
        "My clips\t\t\n\t\t\n\tvideo\tlabel\n\tb/café, 1.avi\twalk\n\n\ta/x.avi\trun\n",
        'id,Label,notes,path\n0,walk,"two\nlines","b/café, 1.avi"\n1,run,,a/x.avi\n',
        "clip_path;name;labels\nb/café, 1.avi;Ann;walk\na/x.avi;Bo;run",
        "file;activity\nb/café, 1.avi;walk\na/x.avi;run",
        'walk, "b/café, 1.avi",,\nrun, a/x.avi,,\n',
        unicodedata.normalize("NFD", "B/Café, 1.AVI;walk\n./a/x.avi;run"),
    ],
)
def test_tables_with_class_names(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", "path;label\nb/café, 1.avi;1,0\na/x.avi;0,0"),
        ("list.CSV", '"b/café, 1.avi","1.0"\n"a/x.avi","0"'),
        ("list.txt", '"b\\café, 1.avi"\t1\r\na\\x.avi\t0\r\n\x1a'),
        ("list.txt", "b/café, 1.avi\u00a01\ra/x.avi   00"),
    ],
)
def test_numbered_labels(read, tmp_path, name, text):
    (tmp_path / "classes.txt").write_text("\ufeffrun\r\nwalk \r\n\r\n")
    assert read(text, name) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a/x.avi,1,0\n", "3 columns; title two"),
        ("a.csv", "path,label\na/x.avi,run\n,walk", "line 3: no such file"),
        ("a.csv", "path,label\na/x.avi,run\na/y.avi,walk", "line 3: no such file.*a/y.avi"),
        ("a.csv", "b/café, 1.avi;\na/x.avi;run", "(?s)need a class.*line 1"),
        ("a.csv", "b/café, 1.avi;1\na/x.avi;2", "count from 0"),
        ("a.csv", "a/x.avi,run\nA/X.avi,walk", "listed 2 times"),
        ("a.csv", 'path,label\na/x.avi,"run\nb/y.avi,walk\n', "line 2: check its quotes"),
        ("a.csv", "path,label\na/x.avi,run, fast\n", "line 2: has more cells"),
        ("a.csv", "b/café, 1.avi;#N/A\na/x.avi;0", "(?s)need a class.*line 1"),
        ("a.csv", ",path\n0,a/x.avi", "need a class"),
        ("a.csv", "path,split\na/x.avi,train", "need a class"),
        ("a.csv", "a/gone,walk\na/x.avi,run", "line 1: no such file"),
        ("a.xlsx", "PK", "save this sheet as CSV"),
    ],
)
def test_what_is_ambiguous_is_named(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_a_name_that_fits_two_files_is_not_guessed(read, tmp_path):
    touch(tmp_path, "a/X.avi")
    with pytest.raises(InputError, match=r"no such file.*a/x\.AVI"):
        read("a/x.AVI,run")


def test_class_names_match_across_case_spaces_and_underscores(tmp_path, read):
    touch(tmp_path, "t/Shake Hands/a.avi", "t/ride_BIKE/a.avi", "t/Cafe\u0301/a.avi")
    data, classes = tmp_path / "t", ["RideBike", "shake_hands", "café"]
    assert class_numbers(data, list_entries(data), classes, {}) == [2, 1, 0]
    with pytest.raises(InputError, match=r"(?s)not among.*ride_BIKE"):
        class_numbers(data, list_entries(data), ["ride-bike", *classes[1:]], {})
    mapped = class_numbers(data, list_entries(data), ["x", *classes[1:]], {"ride bike": "x"})
    assert mapped == [2, 1, 0]
    typed = read("t/ride_BIKE/a.avi,a\nt/Shake Hands/a.avi,A\na/x.avi,Run\nt/Café/a.avi,run")
    assert [name for _, name in typed] == ["a", "A", "Run", "Run"]


def test_classes_that_are_called_by_numbers(tmp_path, read):
    touch(tmp_path, "1/a.avi", "2/b.avi", "c.avi")
    assert read("1/a.avi,1\n2/b.avi,2") == [("1/a.avi", "1"), ("2/b.avi", "2")]
    (flat := tmp_path / "flat.txt").write_text("c.avi 1")
    assert class_numbers(flat, list_entries(flat), ["1", "2"], {}) == [0]


def test_numbered_lists_can_be_renamed(tmp_path):
    touch(tmp_path, "run/a.avi", "jog/b.avi", "walk/c.avi", "d.avi", "e.avi")
    for text, rename, expected in [
        ("run/a.avi 0\njog/b.avi 1\nwalk/c.avi 2", {"jog": "run"}, [0, 0, 1]),
        ("d.avi 1\ne.avi 0", {"0": "run", "1": "walk"}, [1, 0]),
    ]:
        (file := tmp_path / "list.txt").write_text(text)
        assert source_classes(file, list_entries(file), rename) == ["run", "walk"]
        assert class_numbers(file, list_entries(file), ["run", "walk"], rename) == expected


def test_a_lists_paths_may_start_in_a_folder_inside_its_own(tmp_path):
    touch(tmp_path, "videos/run/a.avi", "videos/walk/a.avi", "rawframes/run/a/img_00001.jpg")
    (file := tmp_path / "train_videos.txt").write_text("run/a.avi 0\nwalk/a.avi 1\n")
    assert labelled(file) == [("run/a.avi", "run"), ("walk/a.avi", "walk")]
    touch(tmp_path, "other/run/a.avi")
    with pytest.raises(InputError, match="move it into the folder"):
        labelled(file)


def test_ucf101s_own_lists(shared, tmp_path, capsys):
    lists = tmp_path / "ucfTrainTestlist"
    lists.mkdir()
    for name in ("classInd.txt", "trainlist01.txt", "testlist01.txt"):
        text = next((shared / "splits" / "ucf101").rglob(name)).read_bytes()
        (lists / name).write_bytes(text)
        videos = [word for word in text.decode().split() if word.endswith(".avi")]
        touch(tmp_path / "UCF-101", *(v.replace("HandStandP", "HandstandP") for v in videos))
    train, test = (list_entries(lists / f"{part}list01.txt") for part in ("train", "test"))
    assert (len(train), len(test)) == (9537, 3783) and "in case" in capsys.readouterr().err
    classes = source_classes(lists / "trainlist01.txt", train, {})
    assert classes.index("Hammering") < classes.index("HammerThrow") and len(classes) == 101
    stated = [int(n) - 1 for n in (lists / "trainlist01.txt").read_text().split()[1::2]]
    assert class_numbers(lists / "trainlist01.txt", train, classes, {}) == stated
    numbers = class_numbers(lists / "testlist01.txt", test, classes, {})
    assert [classes[k] for k in numbers] == [entry.path.parent.name for entry in test]


PIECES = ["a/x.avi", "b", "path", "label", "0", "1", "-1", "²", "9" * 300, "..", "~", "\0", "sep="]
PIECES += [*",;\t \"'\\/\r\n\n"]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)), st.sampled_from(["a.txt", "a.csv"]))
def test_the_parser_returns_or_refuses(read, pieces, name):
    try:
        found = read("".join(pieces), name)
    except InputError as error:
        assert name in str(error)
    else:
        assert len({label for _, label in found}) >= 2
