"""Folders and tables as people bring them: splits, several paths, exports, frames and slips."""

import json

import cv2
import numpy as np
import pytest
from helpers import CONFIGS, load_config, make_pictures, texture
from PIL import ExifTags, Image
from test_lists import touch

from tsda import InputError
from tsda.apis.options import configured, resolved
from tsda.apis.setup import list_domains
from tsda.config_file import save_config
from tsda.datasets.gathering import gather_test, list_parts
from tsda.datasets.listing import find_kind, list_entries
from tsda.datasets.slips import find_slips
from tsda.media.frame_folder import numbered_frames

CLIPS = ["run1.mp4", "walk1.mp4", "run2.mp4", "walk2.mp4"]
LABELS = {name: name[:-5] for name in CLIPS}
PREDICTED = "path,label,confidence,second,second_confidence\nrun1.mp4,walk,0.9,run,0.1\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "t/x.mp4", *(f"flat/{name}" for name in CLIPS))
    return tmp_path


@pytest.fixture
def table(here):
    def write(text, name="labels.csv"):
        (here / "flat" / name).write_text(text)
        return f"flat/{name}"

    return write


def domains(source, target="t", **options):
    return list_domains(*resolved(configured("quick", options, source=source, target=target)))


def labels(source, target="t", **options):
    found = domains(source, target, **options)
    return {e.path.name: found.classes[k] for e, k in zip(found.sources, found.labels, strict=True)}


def scored(here, data, classes=("run", "walk")):
    found = gather_test(list_parts([here / data], "video", "test"), list(classes), {})
    return [entry.path.name for entry in found.entries]


def nest(here, outer, inner):
    touch(here, *(f"d/{a}/{b}/{a}_{b}.mp4" for a in outer.split() for b in inner.split()))


def with_column(title, values):
    rows = (f"{n},{LABELS[n]},{v}\n" for n, v in zip(CLIPS, values.split(" "), strict=True))
    return f"path,label,{title}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("outer", "for_training", "for_testing"),
    [
        ("train val", "train", "val"),
        ("Training dev Testing", "Training", "Testing"),
        ("train_set unlabelled validation", "train_set", "validation"),
        ("test", "test", "test"),
    ],
)
def test_split_folders_are_not_classes(here, outer, for_training, for_testing):
    nest(here, outer, "run walk")
    with pytest.raises(InputError, match=rf"such as d.{for_training}\."):
        labels("d")
    with pytest.raises(InputError, match=rf"such as .*d.{for_testing}\."):
        scored(here, "d")


def test_a_class_may_be_called_train(here):
    touch(here, "d/train/a.mp4", "d/bus/b.mp4", "e/train/c.mp4")
    assert labels("d") == {"a.mp4": "train", "b.mp4": "bus"}
    assert scored(here, "e", ["bus", "train"]) == ["c.mp4"]


def test_splits_inside_class_folders(here):
    nest(here, "run walk", "train test")
    assert labels("d") == {"run_train.mp4": "run", "walk_train.mp4": "walk"}
    assert scored(here, "d") == ["run_test.mp4", "walk_test.mp4"]


@pytest.mark.parametrize("outer", ["camera1 camera2", "2024-05-01 2024-05-02", "front_cam camB"])
def test_cameras_are_not_classes_unless_declared(here, outer):
    nest(here, outer, "run walk")
    with pytest.raises(InputError, match="If the inner ones are the classes"):
        labels("d")
    assert set(labels([f"d/{name}" for name in outer.split()]).values()) == {"run", "walk"}
    (here / "d/classes.txt").write_text(outer.replace(" ", "\n"))
    assert domains("d").classes == outer.split()


@pytest.mark.parametrize(
    ("inner", "warned"), [("person1 person2", False), ("p1 p2", False), ("ann bo", True)]
)
def test_classes_may_have_subfolders(here, capsys, inner, warned):
    nest(here, "run walk", inner)
    assert domains("d").classes == ["run", "walk"]
    assert ("outer folders" in capsys.readouterr().err) == warned


def test_a_target_with_the_inner_names_stops_a_wrong_reading(here):
    nest(here, "garden kitchen", "run walk")
    touch(here, "u/run/a.mp4")
    with pytest.raises(InputError, match="If the inner ones"):
        labels("d", "u")


@pytest.mark.parametrize(
    ("title", "values"),
    [
        ("split", "train train val test"),
        ("Subset", "Training training validation TESTING"),
        ("usage", "train train unused test"),
        ("partition", "train train  dev"),
        ("is_train", "yes 1 ? 0"),
        ("is_train,is_val", "1,0 1,0 0,1 0,0"),
    ],
)
def test_only_the_training_rows_train(here, table, capsys, title, values):
    data = table(with_column(title, values))
    for given in (data, "flat"):
        found = domains(given, given)
        for entries in (found.sources, found.targets):
            assert [entry.path.name for entry in entries] == CLIPS[:2]
        assert "leaving out" in capsys.readouterr().err
        assert scored(here, given) == ["walk2.mp4"]
        assert len(list_entries(here / given, missing_ok=True)) == 4
        assert labels(f"{given}@all") == LABELS


def test_splits_are_asked_for_by_name_and_never_guessed(here, table):
    data = table(with_column("split", "train train validation test"))
    assert list(labels(f"{data}@train+val")) == CLIPS[:3]
    with pytest.raises(InputError, match="has no split 'tran'"):
        labels(f"{data}@tran")
    table(with_column("fold", "1 2 3 3"))
    with pytest.raises(InputError, match=r"for training: 1 \(1\), 2 \(1\), 3 \(2\).*csv@1\+2"):
        labels(data)
    assert list(labels(f"{data}@1+2")) == CLIPS[:2] and scored(here, f"{data}@3") == CLIPS[2:]
    table(with_column("is_train", "True True True True"))
    with pytest.raises(InputError, match="one for testing"):
        scored(here, data)
    table("run1.mp4,train\nwalk1.mp4,test")
    with pytest.raises(InputError, match="look like splits"):
        labels(data)


def test_several_paths_are_matched_by_name(here, capsys):
    touch(here, "a/run/1.mp4", "a/walk/2.mp4", "b/3.mp4", "b/4.mp4", "c/Walk/5.mp4", "u/y.mp4")
    (here / "b/list.txt").write_text("3.mp4 0\n4.mp4 1")
    with pytest.raises(InputError, match="labels are numbers, and other data has names"):
        labels(["a", "b/list.txt"])
    (here / "b/classes.txt").write_text("walk\njump")
    given = ("a", here / "b/list.txt", "c", here / "a")
    assert list(labels(given).values()) == ["run", "walk", "walk", "jump", "walk"]
    assert domains(given).classes == domains(given[::-1]).classes == ["jump", "run", "walk"]
    assert "each counts once" in capsys.readouterr().err
    assert [entry.path.name for entry in domains("a", ["t", "u", "t"]).targets] == [
        "x.mp4",
        "y.mp4",
    ]
    (here / "other.csv").write_text("a/run/1.mp4,walk")
    with pytest.raises(InputError, match="one file two classes"):
        labels(["a", "other.csv"])


def test_a_saved_config_keeps_every_path(here):
    options = {"source": ["a", 2024], "target": "t", "work_dir": "run", "kind": "video"}
    save_config(load_config(CONFIGS / "quick.py", options))
    saved = load_config(here / "run/config.py", {})
    assert saved.source == [str(here / "a"), str(here / "2024")]
    assert (saved.target, saved.kind) == (str(here / "t"), "video")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("run1.mp4 0\r\nwalk1.mp4 1\r\n", ["0", "1"]),
        ("path label\nrun1.mp4 run\nwalk1.mp4 walk\n", ["run", "walk"]),
        ("run1.mp4,class 0\nwalk1.mp4,class 1\n", ["class 0", "class 1"]),
    ],
)
def test_a_csv_file_with_spaces(table, text, expected):
    assert labels(table(text, "train.csv")) == dict(zip(CLIPS[:2], expected, strict=True))


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/1/8f3a21c0-my_clip_1.mp4",
        "/data/local-files/?d=home%2Fann/my%20clip%20%281%29.mp4",
        "https://example.invalid/more/my%20clip%20(1).mp4?token=1",
    ],
)
def test_label_studios_table(here, table, address):
    touch(here, "flat/more/my clip (1).mp4")
    rows = f"1,1,run,/data/upload/1/0a1b2c3d-run1.mp4\n2,1,walk,{address}\n"
    data = table("id,annotator,choice,video\n" + rows)
    assert labels(data) == {"run1.mp4": "run", "my clip (1).mp4": "walk"}
    touch(here, "flat/more/run1.mp4")
    with pytest.raises(InputError, match=r"line 2: .* may be"):
        labels(data)


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl", "my labels.csv"])
def test_a_flat_folders_table_is_used(here, table, name):
    table(PREDICTED, "predicted.csv")
    with pytest.raises(InputError, match="unlabelled"):
        labels("flat")
    lines = ["file_name,label", *map(",".join, LABELS.items())]
    if name.endswith("jsonl"):
        lines = [json.dumps({"file_name": file, "label": y}) for file, y in LABELS.items()]
    table("\n".join(lines), name)
    assert labels("flat") == LABELS
    table("\n".join(lines[:-1]), name)
    with pytest.raises(InputError, match=r"walk2\.mp4 \(not in"):
        labels("flat")
    assert len(list_entries(here / "flat", use="target")) == 4
    table("\n".join(lines).replace("run2", "gone"), name)
    with pytest.raises(InputError, match=r"(?s)no such file.*gone"):
        labels("flat")


def test_a_table_of_something_else_does_not_stop_a_target(here, table):
    table("hour,wind,rain\n1,2,3\n")
    assert len(list_entries(here / "flat", use="target")) == 4


@pytest.mark.parametrize("text", ["path,label\n", "id;video;choice\n;;\n", "Datei;Klasse", ""])
def test_a_table_without_rows(table, text):
    with pytest.raises(InputError, match="holds no rows"):
        labels(table(text))


def test_a_date_is_no_span_and_stop_may_be_a_class(table):
    dates = " ".join(["2024-05-01T10:00:00"] * 4)
    assert labels(table(with_column("start_time", dates))) == LABELS
    assert labels(table("run1.mp4,stop\nrun2.mp4,go")) == {"run1.mp4": "stop", "run2.mp4": "go"}


@pytest.mark.parametrize("folders", ["train_run test_run train_walk", "kth-train/a kth-test/a"])
def test_folders_with_a_split_in_their_names_are_not_classes(here, folders):
    touch(here, *(f"d/{folder}/{n}.mp4" for n, folder in enumerate(folders.split())))
    with pytest.raises(InputError, match=r"look like splits.*such as d.*train"):
        domains("d")


def test_a_test_folder_beside_a_classs_clips_is_left_out(here):
    touch(here, "d/run/a.mp4", "d/run/test/b.mp4", "d/walk/c.mp4")
    assert labels("d") == {"a.mp4": "run", "c.mp4": "walk"}


def test_numbered_frames():
    names = ["cam2_10.jpg", "cam2_9.jpg", "cam2_100.jpg", "notes.txt", "._cam2_9.jpg"]
    assert numbered_frames(names) == ["cam2_9.jpg", "cam2_10.jpg", "cam2_100.jpg"]
    assert numbered_frames(["20_a1.png", "10_a1.png"]) == ["10_a1.png", "20_a1.png"]
    assert numbered_frames(["thumb.jpg", *(frames := [f"{n}.jpg" for n in range(9)])]) == frames
    for names in ([], ["a.png"], ["1.png", "01.png"], ["1.png", "2.jpg"], ["a1.png", "b2.png"]):
        assert numbered_frames(names) == []


def write_frames(folder, pattern="{:04}.jpg", count=8, **options):
    folder.mkdir(parents=True, exist_ok=True)
    ground = texture(40, 100, list(folder.name.encode()))
    for n in range(count):
        Image.fromarray(ground[:, 2 * n :][:, :56]).save(folder / pattern.format(n + 5), **options)


@pytest.mark.parametrize("pattern", ["img_{:05}.jpg", "{:04}.jpg", "frame{}.png"])
def test_a_folder_of_frames_is_a_clip(here, pattern):
    for folder in ("d/run/a", "d/walk/b", "u/c", "u/e"):
        write_frames(here / folder, pattern)
    for target, clips in (("u", ["c", "e"]), ("t", ["x.mp4"]), (["u/c", "u/e"], ["c", "e"])):
        assert labels("d", target) == {"a": "run", "b": "walk"}
        assert [entry.path.name for entry in domains("d", target).targets] == clips
    assert [entry.path for entry in list_entries(here / "u/c")] == [here / "u/c"]
    (here / "list.csv").write_text("u/c 8 0\nu/e 8 1\n")
    assert labels("list.csv") == {"c": "0", "e": "1"}
    assert len(domains("d", "u", kind="image").sources) == 16
    assert find_kind(here / "d", targets=[make_pictures(here / "photos", 2, 0) / "red"]) == "image"


def test_numbered_photos_stay_photos(here):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "a trap"
    for seed, name in enumerate(("run", "walk")):
        make_pictures(here / "albums" / name, 8, seed)
        write_frames(here / "classes" / name, "frame_{:04}.jpg")
        write_frames(here / "bursts" / name / "a", count=3)
        write_frames(here / "traps" / name / "a", exif=exif)
    for name in ("albums", "classes", "bursts", "traps"):
        assert find_kind(here / name, targets=[here / name]) == "image"
    with pytest.raises(InputError, match="do not look like a video's frames"):
        list_entries(here / "albums")


def test_office31_is_not_taken_for_frames(shared):
    assert find_kind(shared / "office31") == "image"


def test_the_target_picks_between_a_camera_traps_photos_and_videos(here):
    for name in ("run", "walk"):
        touch(here, f"d/{name}/{name}.mp4", *(f"d/{name}/IMG_{n}.JPG" for n in range(3)))
        write_frames(here / "d" / name / "photos")
    assert labels("d") == {"run.mp4": "run", "walk.mp4": "walk"}
    cv2.imwrite("cover.png", np.zeros((8, 8), np.uint8))
    assert find_kind(here / "d", targets=[here / "cover.png"]) == "image"


@pytest.mark.parametrize(
    "typed", ["run.", "Run,", "rnu", "runs", "runn", "'run'", "run*", "ru\u200bn"]
)
def test_a_slip_is_a_fault_unless_declared(here, table, typed):
    data = table(f"run1.mp4;run\nrun2.mp4;run\nwalk1.mp4;walk\nwalk2.mp4;{typed}")
    (fault,) = domains(data).slips
    assert f"{typed!r} (1) for 'run' (2)" in fault and "line 4" in fault
    (here / "flat/classes.txt").write_text(f"run\nwalk\n{typed}")
    assert not domains(data).slips


@pytest.mark.parametrize(
    "pair",
    "sit/hit class1/class2 c1/c11 pullup/pushup car/cart A+/A- a/A 15/1.5 1/-1".split(),
)
def test_close_names_are_not_refused(pair):
    counts = dict(zip(pair.split("/"), (30, 1), strict=True))
    assert not any(slip.likely for slip in find_slips(counts, ()))
