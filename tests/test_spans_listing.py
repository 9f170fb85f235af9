"""Label files with times, as people and their tools write them."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from test_lists import touch

from tsda import InputError
from tsda.datasets.listing import list_entries
from tsda.media.clip import WHOLE

RUN = ("a.mp4", (1.5, 65.25), "run")
TITLES = "path,start,end,label\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "d/a.mp4", "d/b.mp4")
    return tmp_path / "d"


def listed(data, **options):
    return [(e.path.name, e.span, e.label) for e in list_entries(Path(data), **options)]


def read(content, name="events.csv", **options):
    Path("d", name).write_text(content if isinstance(content, str) else json.dumps(content))
    return listed(f"d/{name}", **options)


def tabbed(*lines):
    return "\n".join(lines).replace(",", "\t")


@pytest.mark.parametrize(
    "text",
    [
        TITLES + "a.mp4,1.5,65.25,run",
        TITLES + "a.mp4,0:01.5,00:01:05.250,run",
        TITLES + "a,1.5 s,65250ms,run",
        "My events\nvideo;from;to;class\na.mp4;1,5;0:01:05,25;run",
        "Start;End;Label;File\n1,5;65,25;run;a.mp4",
        "path,start,duration,activity\na.mp4,1.5,63.75,run",
        "path,time,duration,label\na.mp4,1.5,63.75,run",
        "path,start,end,duration,label\na.mp4,1.5,65.25,900,run",
        "path,start_ms,endMs,label\na.mp4,1500,65250,run",
        "path,start_frame,end_frame,fps,label\na.mp4,30,1305,20,run",
        "path,start_frame,stop_frame,start_time,stop_time,label\na.mp4,1,2,1.5,65.25,run",
        "source,Start (s),Stop (s),Behavior\na.mp4,1.5,65.25,run",
        "path,start,end,label,confidence\nd/a.mp4,1.5,65.25,run,0.9",
        "start,end,label\n1.5,65.25,run",
    ],
)
def test_forms_of_one_span(text):
    assert read(text, "a.csv") == [RUN]


def test_json_lines_and_tabs():
    assert read({"path": "a.mp4", "start": 1.5, "end": 65.25, "label": "run"}, "x.jsonl") == [RUN]
    assert read(tabbed("path,start,end,label", "a.mp4,1.5,65.25,run"), "x.txt") == [RUN]


@pytest.mark.parametrize("use", ["source", "target", "test", "any"])
def test_rows_of_each_kind(here, use):
    touch(here, "c.mp4")
    assert read(TITLES + "a.mp4,0,2,run\na.mp4,1,1:05,\nb.mp4\nc.mp4,,,walk", use=use) == [
        ("a.mp4", (0, 2), "run"),
        ("a.mp4", (1, 65), None),
        ("b.mp4", WHOLE, None),
        ("c.mp4", None, "walk"),
    ]
    assert list_entries(Path("d/events.csv"))[1].origin == f"{Path('d/events.csv')}, line 3"
    assert read("path,start,end,score\na.mp4,0,2,0.5") == [("a.mp4", (0, 2), None)]
    assert read(TITLES + "a.mp4,,,") == [("a.mp4", WHOLE, None)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.mp4,3,2,run", "ends at 2 s, which is not after its start at 3 s"),
        ("a.mp4,2,2,run", "not after its start"),
        ("a.mp4,-1,2,run", "before the recording"),
        ("a.mp4,1,1e999,run", "not finite"),
        ("a.mp4,1,inf,run", "cannot read the time 'inf'"),
        ("a.mp4,1,,run", "end is missing"),
        ("a.mp4,nan,2,run", "start is missing"),
        ("a.mp4,1,1:75,run", "cannot read"),
        ("a.mp4,0,00:00:01:12,run", "frame number"),
        ("a.mp4,2024-05-01 10:00:00,2024-05-01 10:00:05,run", "is a date"),
        ("a.mp4,1,5,2,5,run", "more cells"),
        ("c.jpg,1,2,run", "is an image"),
        ("gone.mp4,1,2,run", "no such file"),
        (",1,2,", "no such file"),
    ],
)
def test_a_bad_span_is_refused_with_its_line(here, row, message):
    touch(here, "c.jpg")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read(TITLES + "b.mp4,0,1,walk\n" + row)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.csv", TITLES + "a.mp4,1,2,run\na.mp4,1.0,0:02,go", "listed 2 times.*line 2 and line 3"),
        ("x.csv", TITLES, "holds no rows"),
        ("x.csv", TITLES + "a.mp4,1500,4200,run", "milliseconds or frames. Title them start_s"),
        ("x.csv", TITLES + "a.mp4,1.5.2024 10:00,1.5.2024 10:01,run", "is a date"),
        ("x.csv", "path,start_frame,end_frame\na.mp4,1,9", "no stated rate. Add a column fps"),
        ("x.csv", "path,start_ms,end\na.mp4,1,9", "unit in both"),
        ("x.csv", 'path,start_ms,end_ms\na.mp4,"1,500","2,500"', "thousands"),
        ("x.csv", "path,start_min,start_sec,end_min,end_sec\na.mp4,1,5,1,9", "disagree"),
        ("x.csv", "video;startFrame;label\na.mp4;10;run", "under startFrame, but a span needs"),
        ("x.csv", "path,segment,label\na.mp4,1-3,run", "column segment"),
        ("x.csv", "a.mp4,1.5,3,run", "columns 2 and 3.*path,start,end,label"),
        ("x.csv", "a.mp4,run,1,3", "columns 3 and 4.*path,start,end,label"),
        ("x.csv", 'video,box\na.mp4,"[{""sequence"": []}]"', "under sequence"),
        ("x.csv", "start,end,label\n1,2,run", r"names no video.*x\.mp4"),
        ("x.txt", "a 1.5 3.2", "columns 2 and 3"),
        ("a.txt", "tier\t\t1500\t3200\trun", "no unit"),
        ("x.json", '{"a": {"timestamps": [[1, 2]]}}', "under timestamps"),
        ("x.json", '{"a": {"annotations": [{"segment": [2, 1]}]}}', "key a: it ends at 1 s"),
        ("x.json", '{"a": {"annotations": [3]}}', "key a: annotation 1 has no segment"),
        ("x.json", '[{"video": "a.mp4", "t": [{"ranges": [{"start": 1}]}]}]', "task 1: expected"),
        ("x.json", "[1, 2]", "save these labels as CSV"),
        ("x.json", "{", "not valid JSON"),
        ("x.eaf", "", "tab-delimited"),
        ("x.boris", "", "aggregated events"),
        ("x.vtt", "", "path,start,end,label"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cure(name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_other_starts_and_ends_are_no_times():
    text = "path,start_room,end_room,duration,label\na.mp4,hall,yard,3.5,run"
    assert read(text) == [("a.mp4", None, "run")]


def test_long_spans_with_their_unit():
    assert read("path,start_s,end_s\na.mp4,1500,4200") == [("a.mp4", (1500, 4200), None)]


def test_a_folder_gives_spans_only_where_labels_are_needed(here, capsys):
    whole = [("a.mp4", None, None), ("b.mp4", None, None)]
    read("path,start,end,label,confidence\nb.mp4,1,2,walk,0.9", "detected.csv")
    assert listed("d", use="source") == whole
    read(TITLES + "a.mp4,1.5,65.25,run")
    assert listed("d", use="source") == listed("d", use="test") == [RUN]
    assert "b.mp4" in capsys.readouterr().err
    assert listed("d", use="target") == listed("d") == whole
    (here / "events.csv").write_text(TITLES + "a.mp4,1,2,run\ngone.mp4,1,2,run")
    with pytest.raises(InputError, match=r"(?s)no such file.*line 3"):
        listed("d", use="source")
    (here / "events.csv").write_text(TITLES + "a.mp4,2,1,run")
    assert listed("d", use="target") == whole


def test_a_folder_of_days_with_splits(tmp_path):
    touch(tmp_path, "e/day1/a.mp4", "e/day2/b.mp4")
    rows = "day1/a.mp4,1.5,65.25,run,train\nday2/b.mp4,,,,test"
    Path("e/events.csv").write_text("path,start,end,label,split\n" + rows)
    assert listed("e", use="source") == [RUN]
    assert listed("e", use="test") == [("b.mp4", WHOLE, None)]
    assert listed("e", use="target") == [("a.mp4", None, "day1")]


def test_boris_aggregated(capsys):
    text = tabbed(
        "Observation id,Media file,Total length,Subject,Behavior,Behavior type,Start (s),Stop (s)",
        "one,C:\\films\\a.mp4,90,ann,run,STATE,1.500,65.250",
        "one,C:\\films\\a.mp4,90,bo,run,STATE,1.500,65.250",
        "one,C:\\films\\a.mp4,90,bo,call,POINT,70.000,70.000",
        "two,/films/b.mp4,90,bo,walk,STATE,2.000,3.000",
    )
    assert read(text, "x.tsv") == [RUN, ("b.mp4", (2, 3), "walk")]
    assert "POINT events (1)" in capsys.readouterr().err
    with pytest.raises(InputError, match="several videos"):
        read(text.replace("two", "one"), "x.tsv")
    with pytest.raises(InputError, match=r"line 5: .* are both"):
        read(text.replace("b.mp4", "a.mp4"), "x.tsv")


def test_boris_counts_on_through_its_files():
    start = "one,player #1:/x/a.mp4;/x/b.mp4|player #2:c.mp4,0,180.000;360.000|540.000"
    text = tabbed(
        "Observation id,Source,Time offset (s),Media duration (s),Behavior,Behavior type,"
        "Start (s),Stop (s),Media file name",
        f"{start},run,STATE,170.000,185.500,/x/a.mp4",
        f"{start},walk,STATE,227.765,253.490,/x/b.mp4",
    )
    assert read(text, "x.tsv") == [
        ("a.mp4", (170, 180), "run"),
        ("b.mp4", (0, 5.5), "run"),
        ("b.mp4", (47.765, 73.49), "walk"),
    ]
    with pytest.raises(InputError, match=r"line 3: .*after its files end at 540 s"):
        read(text.replace("253.490", "553.490"), "x.tsv")


def test_boris_tabular():
    text = tabbed(
        "Observation id,one,,,,",
        "Player #1,a.mp4,,,,",
        "Time offset (s),0.0,,,,",
        "Time,Media file path,Total length,Subject,Behavior,Status",
        "1.500,a.mp4,90,ann,run,START",
        "2.000,a.mp4,90,bo,run,START",
        "3.000,a.mp4,90,bo,run,STOP",
        "65.250,a.mp4,90,ann,run,STOP",
    )
    assert read(text, "x.tsv") == [RUN, ("a.mp4", (2, 3), "run")]
    for old, new, message in [
        ("ann\trun\tSTOP", "ann\trun\tPOINT", "line 5: a START without a STOP"),
        ("bo\trun\tSTART", "bo\trun\tPOINT", "line 7: a STOP without a START"),
        ("\t0.0\t", "\t12.0\t", "time offset of 12.0 s"),
        ("Player #1", "Player #1\tb.mp4\nPlayer #1", "several videos"),
    ]:
        with pytest.raises(InputError, match=message):
            read(text.replace(old, new), "x.tsv")


@pytest.mark.parametrize(
    "lines",
    [
        ["legs,,1.5,65.25,run", "body,,1.5,65.25,run"],
        ["legs,Ann,00:00:01.500,00:01:05.250,00:01:03.750,run"],
        ['"#file:///x/a.eaf -- Monday"', "", '"legs","",1.5,65.25,63.75,"run"'],
        ["legs,,00:00:01.500,1.5,1500,00:01:05.250,65.25,65250,00:01:03.750,63.75,63750,run"],
        ["Begin Time - msec,End Time - msec,Duration - msec,legs,body", "1500,65250,63750,,run"],
        [
            "Tier,Begin Time - hh:mm:ss.ms,Begin Time - ss.msec,Begin Time - PAL,"
            "End Time - hh:mm:ss.ms,End Time - ss.msec,End Time - PAL,Annotation",
            "legs,00:00:01.500,1.5,00:00:01:12,00:01:05.250,65.25,00:01:05:06,run",
        ],
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_elan(lines, name):
    assert read(tabbed(*lines), name) == [RUN]


def test_elans_videos(here):
    text = tabbed("legs,,1.5,65.25,run,a.eaf,/x/a.eaf", "legs,,2.0,3.0,7,b.eaf,/x/b.eaf")
    assert read(text, "all.txt") == [RUN, ("b.mp4", (2, 3), "7")]
    touch(here, "a.avi")
    with pytest.raises(InputError, match=r"(?s)just one.*a\.avi.*a\.mp4"):
        read(tabbed("legs,,1.5,65.25,run"), "a.txt")


def test_kinetics(here):
    touch(here, "run/-x_1_000417_000427.mp4", "more/y.webm")
    rows = "run,-x_1,417,427,train,0\nwalk,y,36,46,train,1\nwalk,gone,0,10,val,0"
    assert read("label,youtube_id,time_start,time_end,split,is_cc\n" + rows, use="source") == [
        ("-x_1_000417_000427.mp4", None, "run"),
        ("y.webm", (36, 46), "walk"),
    ]


@pytest.mark.parametrize("wrapped", [False, True])
def test_activitynet(here, wrapped):
    touch(here, "videos/v_c.mkv")
    videos = {
        "v_a": {"subset": "training", "annotations": [{"segment": [1.5, 65.25], "label": "run"}]},
        "c": {"subset": "validation", "annotations": []},
        "withheld": {"subset": "testing", "annotations": []},
    }
    content = {"version": "1.3", "database": videos} if wrapped else videos
    assert read(content, "x.json", use="source") == [RUN]
    assert listed("d/x.json", use="test") == [("v_c.mkv", WHOLE, None)]
    assert list_entries(Path("d/x.json"))[0].origin.endswith("x.json, key v_a, annotation 1")


@pytest.mark.parametrize("form", ["json", "min", "csv"])
@pytest.mark.parametrize(("stated", "span"), [({"fps": 12}, (1, 4)), ({}, (0.5, 2))])
def test_label_studio(capsys, form, stated, span):
    region = {"ranges": [{"start": 13, "end": 48}], "timelinelabels": ["run"]}
    a, b, c = ({"video": f"/data/upload/1/8f3a21c0-{name}.mp4", **stated} for name in "abc")
    full = [
        {"data": a, "annotations": [{"result": [{"value": region}]}]},
        {"data": b, "annotations": [{"result": []}]},
        {"data": c, "annotations": [{"result": [], "was_cancelled": True}]},
    ]
    least = [a | {"annotation_id": 1, "marks": [region]}, b | {"annotation_id": 2}, c]
    if form == "csv":
        with open("d/x.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, list(least[0]))
            writer.writeheader()
            writer.writerows([least[0] | {"marks": json.dumps([region])}, *least[1:]])
        found = listed("d/x.csv")
    else:
        found = read(full if form == "json" else least, "x.json")
    assert found == [("a.mp4", span, "run"), ("b.mp4", WHOLE, None)]
    said = " ".join(capsys.readouterr().err.split())
    assert "not annotated (1)" in said and ("default of 24" in said) == (not stated)


def test_label_studios_audio_track_is_in_seconds():
    task = {"video_url": "a.mp4", "marks": [{"start": 1.5, "end": 65.25, "labels": ["run"]}]}
    assert read([task], "x.json") == [RUN]


def test_real_label_files(shared, here):
    shutil.copytree(shared / "labels", here, dirs_exist_ok=True, copy_function=shutil.copyfile)
    here.chmod(0o755)
    touch(here, "opossum_snow_short.mp4", "bYUmtLBL7W4.mp4", "v_hDPLy21Yyuk.mp4")
    assert listed("d/label_studio_timeline.json") == [
        ("opossum_snow_short.mp4", (0, 0.4), "Car"),
        ("opossum_snow_short.mp4", (0.16, 0.6), "croquet_ball"),
    ]
    found = listed("d/activitynet.json", use="test")
    assert len(found) == 4
    assert found[3] == ("v_hDPLy21Yyuk.mp4", (21.39248, 76.161), "Cleaning shoes")
    found = listed("d/kinetics.csv", missing_ok=True)
    assert len(found) == 20 and found[0][:2] == ("0wR5jVB-WPk", (417, 427))
    with pytest.raises(InputError, match="several videos"):
        listed("d/boris_aggregated.tsv")
    lines = (here / "boris_aggregated.tsv").read_text().split("\n")
    touch(here, "video_test_25fps_180s.mp4")
    found = read("\n".join(line for line in lines if "360s" not in line), "first.tsv")
    assert [span for _, span, _ in found] == [(1.8, 8.125), (10.25, 23.35), (26.775, 31.475)]


def test_real_recordings(shared):
    folders = sorted((shared / "video/recordings").glob("*/"))
    assert len(folders) >= 4
    for folder in folders:
        rows = len((folder / "events.csv").read_text().splitlines()) - 1
        assert len(listed(folder, use="test")) == rows
        assert len(listed(folder, use="target")) == len(list(folder.glob("*.mp4")))
    found = listed(shared / "video/recordings/falls_homes", use="source")
    assert found[1:3] == [("s1_d16.mp4", WHOLE, None), ("s1_f13.mp4", (0.4, 4), "fall")]
