import shutil

import pytest
from helpers import source_classes, write_pan

from tsda import InputError
from tsda.apis.extraction import extract_flow
from tsda.datasets.clips import check_repeats, identities, open_clips
from tsda.datasets.labels import class_numbers
from tsda.datasets.listing import list_entries
from tsda.media.store import Extraction

NATIVE = Extraction(size=0)


@pytest.fixture
def labelled(tmp_path):
    """Reads a list, or the folder, as a source: (classes, labels)."""
    for name in ("walk/my clip (1).avi", "walk/b.avi", "run/b.avi"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read(content=None, name="list.txt", rename=None):
        data = tmp_path if content is None else tmp_path / name
        if content is not None:
            data.write_bytes(content)
        entries = list_entries(data)
        classes = source_classes(data, entries, rename or {})
        return classes, class_numbers(data, entries, classes, rename or {})

    return read


def test_a_list_as_windows_saves_it(labelled):
    content = b"\xef\xbb\xbfwalk/my clip (1).avi 0\r\n\r\nrun/b.avi\t1 \r\n"
    assert labelled(content) == (["walk", "run"], [0, 1])


def test_class_order_is_sorted_unless_declared(tmp_path, labelled):
    assert labelled() == (["run", "walk"], [0, 1, 1])
    assert labelled(rename={"run": "zoom"}) == (["zoom", "walk"], [0, 1, 1])
    (tmp_path / "classes.txt").write_text("walk\nrun\n")
    assert labelled() == (["walk", "run"], [1, 0, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"walk/b.avi 1\nrun/b.avi 2\n", "line 2: label 2 .* count from 0"),
        (b"walk/b.avi 0\nrun/b.avi -1\n", "line 2: label -1"),
        (b"walk/b.avi 0\nrun/b.avi fast\n", "line 2: expected a label's number"),
        (b"walk/b.avi 30 0\n", "line 1: expected one label"),
        (b"walk/b.avi 0\nrun/b.avi\n", "(?s)need a class.*line 2"),
        (b"walk/b.avi 0\nwalk/./b.avi 1\n", "listed 2 times"),
        (b"x.avi 0\ny.avi 1\n", "(?s)line 1.*x.avi.*line 2.*y.avi"),
        (b"walk/b.avi 0\n", "two classes"),
        (b"\n", "no videos"),
        ("walk/b.avi 0\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_lists(labelled, content, message):
    with pytest.raises(InputError, match=message):
        labelled(content)


def test_an_hmdb_split_file_is_not_a_list_of_labels(labelled):
    with pytest.raises(InputError, match="not labels"):
        labelled(b"a.avi 1 \nb.avi 0 \n", name="walk_test_split1 (1).txt")


def test_test_labels_must_fit_the_model(tmp_path, labelled):
    with pytest.raises(InputError, match=r"(?s)not among run, jump.*walk"):
        class_numbers(tmp_path, list_entries(tmp_path), ["run", "jump"], {})
    file = tmp_path / "list.txt"
    file.write_text("walk/b.avi 0\nrun/b.avi 1\n")
    assert class_numbers(file, list_entries(file), ["run", "walk"], {}) == [1, 0]
    assert class_numbers(file, list_entries(file), ["0", "1"], {}) == [0, 1]
    with pytest.raises(InputError, match="not among up, down"):
        class_numbers(file, list_entries(file), ["up", "down"], {})
    file.write_text("walk/b.avi 0\n")
    with pytest.raises(InputError, match="label 0 is the model's 'run'"):
        class_numbers(file, list_entries(file), ["run", "walk"], {})


@pytest.fixture
def frame_folder(tmp_path):
    """A folder as another tool would leave it: no record."""
    extract_flow(write_pan(tmp_path / "a.mkv"), tmp_path / "frames", NATIVE, "rawframes")
    (tmp_path / "frames/a/clip.json").unlink()
    return tmp_path / "frames/a"


def opened(data, settings=NATIVE, **options):
    return open_clips(list_entries(data), ["rgb", "flow"], settings, **options)


def test_index_bases_and_prefixes_do_not_matter(tmp_path, frame_folder):
    (tmp_path / "other").mkdir()
    for file in frame_folder.iterdir():
        kind, number = file.stem.split("_")[-2:]
        shutil.copy(file, tmp_path / "other" / f"{kind}_{int(number) - 1:05d}.jpg")
    (ours,), (theirs,) = opened(frame_folder)[0], opened(tmp_path / "other")[0]
    assert ours.identity == theirs.identity
    for modality in ("rgb", "flow"):
        pairs = zip(ours.read(modality, [0, 6]), theirs.read(modality, [0, 6]), strict=True)
        assert all((a == b).all() for a, b in pairs)


@pytest.mark.parametrize(
    ("name", "message"),
    [("img_00004.jpg", "7 img_ images, numbered 1-8"), ("flow_y_00007.jpg", "7 x flows but 6 y")],
)
def test_missing_images(frame_folder, name, message):
    (frame_folder / name).unlink()
    with pytest.raises(InputError, match=message):
        opened(frame_folder)


def test_a_lists_frame_count_may_be_of_frames_or_of_flows(tmp_path, frame_folder):
    file = tmp_path / "list.txt"
    for count in (7, 8):
        file.write_text(f"frames/a {count} 0")
        assert opened(file)[0][0].count("flow") == 7
    file.write_text("frames/a 9 0")
    with pytest.raises(InputError, match=r"says 9 frames.*has 8"):
        opened(file)


def test_stored_clips_bring_their_settings_and_must_agree(tmp_path):
    video, small = write_pan(tmp_path / "mixed/raw.mkv"), Extraction(size=20, preset="fast")
    extract_flow(video, tmp_path / "mixed/small", small)
    clips, settings = opened(tmp_path / "mixed")
    assert settings == small and [clip.record.height for clip in clips] == [20, 20]
    with pytest.raises(InputError, match=r"(?s)the model.*size: 0 against 20"):
        opened(tmp_path / "mixed", of_model=NATIVE)
    extract_flow(video, tmp_path / "mixed/whole", NATIVE)
    with pytest.raises(InputError, match="preset: fast against reference"):
        opened(tmp_path / "mixed")


def test_the_cache_never_serves_a_changed_video(tmp_path, cache):
    for frames in (6, 4):
        (clip,), _ = opened(write_pan(tmp_path / "a.mkv", frames=frames))
        assert clip.count("rgb") == frames and clip.path.is_relative_to(cache)
    assert [path.name for path in tmp_path.iterdir()] == ["a.mkv"]


def test_half_finished_flow_is_refused(frame_folder):
    for file in frame_folder.glob("flow_?_0000[3-7].jpg"):
        file.unlink()
    with pytest.raises(InputError, match="8 images but 2 flows"):
        opened(frame_folder)


def test_a_foreign_folders_stated_bound_must_be_the_models(frame_folder):
    assert opened(frame_folder, Extraction(bound=32))[1].bound == 32
    with pytest.raises(InputError, match="bound: 20 against 32"):
        opened(frame_folder, Extraction(bound=32), of_model=NATIVE)


def test_a_video_is_not_counted_beside_its_own_clip(tmp_path, capsys):
    video = write_pan(tmp_path / "run/a.mkv")
    shutil.copy(video, tmp_path / "run/b.mkv")
    check_repeats(identities(list_entries(tmp_path), opened(tmp_path)[0]))
    assert "copies of one file" in capsys.readouterr().err
    extract_flow(video, tmp_path / "flow", NATIVE)
    with pytest.raises(InputError, match=r"(?s)two forms.*flow/a\.clip and .*run/a\.mkv"):
        check_repeats(identities(list_entries(tmp_path), opened(tmp_path)[0]))


def test_numbered_classes_keep_their_numbers_and_other_files_are_named(tmp_path, capsys):
    for number in range(13):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / ("a.avi" if number < 12 else "a.xyz")).touch()
    assert source_classes(tmp_path, list_entries(tmp_path), {}) == [str(n) for n in range(12)]
    assert ".xyz (1)" in capsys.readouterr().err
