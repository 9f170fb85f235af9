"""From recordings to events, through the commands and from Python."""

import csv
import json
import shutil

import numpy as np
import pytest
from footage import FPS, SCRIPT, assert_like, pictures, write, write_clips, write_recordings
from helpers import TINY, TINY_FROZEN, train_recipe
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import tsda
from tsda.cli import main
from tsda.datasets.cache import open_videos
from tsda.errors import InputError
from tsda.media.clip import Span
from tsda.media.decoder import Decoder
from tsda.media.store import Extraction


@pytest.fixture(scope="module")
def model(watched):
    return tsda.load(watched / "run", "cpu", "fp32")


@pytest.fixture
def decodings(monkeypatch):
    """The names of the files that are decoded, and not just skimmed."""
    names, frames = [], Decoder.frames

    def counted(self, path, *rest, **options):
        names.extend([path.name] * (self._library != "skim"))
        return frames(self, path, *rest, **options)

    monkeypatch.setattr(Decoder, "frames", counted)
    return names


def stamped(images):
    return ((image, number / FPS) for number, image in enumerate(images))


def test_events_are_found_in_a_file_and_in_pushed_frames(model, watched):
    assert_like(model.detect(watched / "recordings/0.mp4"), SCRIPT)
    pulled, detector, pushed = list(model.detect(stamped(pictures(SCRIPT)))), model.detector(), []
    assert_like(pulled, SCRIPT)
    for image, seconds in stamped(pictures(SCRIPT)):
        new = detector.push(image, 1000 + seconds)
        assert all(1000 + seconds - event.end < model.card.habits.window + 1 for event in new)
        pushed += new
        image[:] = 0
    pushed += detector.close()
    assert [e.start - 1000 for e in pushed] == pytest.approx([e.start for e in pulled], abs=0.05)


def test_bad_frames_are_refused_and_cost_nothing(model):
    detector, frame = model.detector(), np.zeros((72, 96, 3), np.uint8)
    detector.push(frame, 1)
    for image, seconds in ((frame, 1), (frame, float("nan")), (frame / 2, 2), (frame[..., 0], 2)):
        with pytest.raises(InputError, match=r"later than|uint8 RGB"):
            detector.push(image, seconds)
    assert detector.push(frame, 2) == detector.close() == []


def test_noise_drifting_light_and_a_switch_are_no_events(model):
    rng, images = np.random.default_rng(0), pictures([(None, 12)])
    light = (1.5 + np.sin(np.arange(300) / 50) / 4) * np.repeat([1, 0.4], 150)
    noisy = (own * k + rng.normal(0, 3, own.shape) for own, k in zip(images, light, strict=True))
    frames = stamped(own.clip(0, 255).astype(np.uint8) for own in noisy)
    assert list(model.detect(frames, unknown=True, min_length=0)) == []


def test_a_panning_camera_is_no_event(model):
    script = [(None, 2), ("down", 1.4), (None, 2)]
    events = list(model.detect(stamped(pictures(script, pan=1)), unknown=True))
    np.testing.assert_allclose([(e.start, e.end) for e in events], [(2, 3.4)], atol=0.6)


def test_the_options(model, watched):
    video = watched / "recordings/0.mp4"
    events = list(model.detect(video, starts=True))
    assert [event.end is None for event in events] == [True, False] * 3
    confidences = sorted(event.confidence for event in events[1::2])
    assert len(list(model.detect(video, threshold=confidences[-1] - 1e-7))) < 3
    assert list(model.detect(video, min_length=3)) == []
    assert list(model.detect(video, region=(0, 0, 18, 20), unknown=True)) == []
    assert_like(model.detect(video, region=(0.05, 0, 1, 1)), SCRIPT)
    for options in ({"threshold": 50}, {"region": (0, 0, 500, 50)}, {"region": (1, 0, 0, 1)}):
        with pytest.raises(InputError, match=r"threshold must|region"):
            list(model.detect(video, **options))


def test_an_event_keeps_its_time_after_a_break(model, tmp_path):
    video = write(tmp_path / "a.mkv", pictures(SCRIPT), lambda t: t + 7200 * (t >= 3.5))
    assert_like(model.detect(video), [*SCRIPT[:2], (None, 7201.4), *SCRIPT[3:]])


def test_a_slow_camera_gives_the_same_events(model, watched, ffmpeg):
    video = ffmpeg(f"-i {watched / 'recordings/0.mp4'} -vf fps=5 slow.mp4")
    assert_like(model.detect(video, min_length=0.3), SCRIPT, within=0.8)


def test_an_event_is_given_without_waiting_for_the_next(model, watched, monkeypatch):
    read, frames = [], Decoder.frames
    monkeypatch.setattr(
        Decoder, "frames", lambda *a, **k: (read.append(f.seconds) or f for f in frames(*a, **k))
    )
    assert next(model.detect(watched / "recordings/0.mp4")).end + 1.5 > read[-1]


def test_a_camera_that_idles_and_a_site_where_nothing_happens(watched, tmp_path):
    def idling(seconds):
        return seconds + 25 * min(max(seconds - 3.2, 0), 0.4)

    write(tmp_path / "a/0.mkv", pictures(SCRIPT), idling)
    write(tmp_path / "b/0.mkv", pictures([(None, 3)]))
    sites = [str(tmp_path / name) for name in "ab"]
    log = train_recipe(watched / "clips", None, tmp_path / "run", recordings=sites).parent
    assert f"Nothing like an event happens in {sites[1]}" in (log / "train.log").read_text()


def test_a_span_is_the_same_beside_one_that_crosses_a_break(tmp_path):
    video = write(tmp_path / "a.mkv", pictures(SCRIPT), lambda t: t + 3 * (t >= 1.8))
    spans, settings = [(video, Span(7, 8.4)), (video, Span(1, 10.4))], Extraction(size=40, fps=25)
    alone, beside = (open_videos(own, settings)[spans[0]] for own in (spans[:1], spans))
    assert alone.count("rgb") == beside.count("rgb") == 35
    assert alone.digest("flow", range(34)) == beside.digest("flow", range(34))


def test_a_cut_off_file_gives_its_events_and_is_named(model, tmp_path):
    whole = write(tmp_path / "a.mkv", pictures(SCRIPT)).read_bytes()
    (tmp_path / "0.mkv").write_bytes(whole[: len(whole) * 4 // 10])
    events = []
    with pytest.raises(InputError, match=r"0\.mkv: truncated"):
        events.extend(model.detect(tmp_path))
    assert_like(events[:1], SCRIPT[:2])
    assert_like(events[1:], SCRIPT)


def test_each_form_of_output(watched, tmp_path, capsys, ffmpeg):
    video = shutil.copy(watched / "recordings/0.mp4", tmp_path / "gate.mp4")
    command = ["detect", str(watched / "run"), str(video), "--device", "cpu"]
    assert main(command) == 0
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert_like(rows, SCRIPT)
    for name in ("e.csv", "e.json", "e.vtt", "e.csv"):
        assert main([*command, "--out", str(tmp_path / name)]) == 0
    table = list(csv.DictReader((tmp_path / "e.csv").read_text().splitlines()))
    assert table == [{key: str(value) for key, value in row.items()} for row in rows]
    assert list(table[0]) == ["path", "start", "end", "label", "confidence"]
    results = json.loads((tmp_path / "e.json").read_text())["results"]["gate"]
    assert [own["segment"] for own in results] == [[row["start"], row["end"]] for row in rows]
    subtitles = ffmpeg("-i e.vtt e.srt").read_text()
    assert subtitles.count("down") == 2 and f"{rows[0]['end']:06.3f}".replace(".", ",") in subtitles

    (tmp_path / "mine.csv").write_text("path,start,end,label\ngate.mp4,1,2,down\n")
    assert main([*command, "--out", str(tmp_path / "mine.csv")]) == 1
    assert main([*command[:2], "absent.mp4", "--out", str(tmp_path / "e.csv")]) == 1
    assert len((tmp_path / "e.csv").read_text().splitlines()) == 4


def test_recordings_are_scored_and_drawn(watched, tmp_path, capsys):
    run = shutil.copytree(watched / "run", tmp_path / "run")
    folder = shutil.copytree(watched / "recordings", tmp_path / "recordings")
    table = (folder / "events.csv").read_text().replace("2.mp4,,,", "2.mp4,1,2,down")
    (folder / "events.csv").write_text(table.replace("0.mp4,1.0,2.6,across\n", ""))
    assert main(["test", str(run), "--recordings", str(folder / "events.csv")]) == 0
    metrics = json.loads((run / "metrics.json").read_text())
    counted = metrics["overlaps"]["0.3"]
    assert [counted[key] for key in ("right", "false", "missed")] == [5, 1, 1]
    assert counted["false_alarms_per_hour"] == pytest.approx(3600 / (2 * 8.4 + 3))
    assert "source_only at 0.3" in capsys.readouterr().out
    page = (run / "report.html").read_text()
    assert page.count('class="timeline"') == 3 and page.count('class="mistake"') == 2
    assert tsda.test(run)["overlaps"]["0.5"]["f1"] == 1


def test_the_table_of_unlabelled_recordings_steers_nothing(watched, tmp_path):
    (tmp_path / "r").mkdir()
    for number in range(3):
        shutil.copy(watched / f"recordings/{number}.mp4", tmp_path / f"r/{9 - number}.mp4")
    again = train_recipe(watched / "clips", None, tmp_path / "run", recordings=str(tmp_path / "r"))
    assert again.read_bytes() == (watched / "run/model.safetensors").read_bytes()


def test_one_class_is_learnt_against_the_background(tmp_path, decodings):
    script = [(None, 1.4), ("across", 2), ("down", 2), (None, 1.4)]
    table = write_recordings(tmp_path / "a", script, script[::-1], script, [(None, 3)], seed=5)
    table.write_text("".join(own for own in table.open() if "across" not in own))
    write_recordings(tmp_path / "b", script, script[::-1])
    model = train_recipe(table, None, tmp_path / "run", recordings=str(tmp_path / "b"))
    assert decodings.count("2.mp4") == decodings.count("3.mp4") == 1
    model = tsda.load(model)
    assert model.classes == ["down", "background"]
    assert_like(model.detect(tmp_path / "b/0.mp4"), [(None, 3.4), ("down", 2)], within=0.7)


def test_a_class_that_lies_still_lasts_until_the_scene_is_empty(tmp_path):
    source = write_clips(tmp_path / "clips", ("across", "lying"))
    script = [(None, 12), ("across", 1.6), ("lying", 6), (None, 20), ("across", 1.6), (None, 5)]
    write_recordings(tmp_path / "r", script)
    model = tsda.load(train_recipe(source, None, tmp_path / "run", recordings=str(tmp_path / "r")))
    assert model.card.habits.resting == ("lying",)
    assert_like(model.detect(tmp_path / "r"), script, within=1.1)


def test_spans_are_the_clips_of_a_papers_method(watched, tmp_path, decodings):
    table = write_recordings(tmp_path / "a", SCRIPT, SCRIPT[::-1], seed=7)
    run = {"work_dir": tmp_path / "run", "cfg_options": TINY | {"epochs": 1}}
    model = tsda.train("dann_small", source=table, recordings=watched / "recordings/2.mp4", **run)
    assert sorted(name for name in decodings if name != "2.mp4") == ["0.mp4", "1.mp4"]
    assert tsda.test(model, target=table)["clips"] == 6
    tested = {row["path"]: row for row in csv.DictReader(model.with_name("scores.csv").open())}
    predictor = tsda.load(model, "cpu", "fp32")
    for own in predictor.predict_all(table).require_all():
        row = tested[f"{own.path}#t={own.span.start:g},{own.span.end:g}"]
        logits = np.array([float(row[f"fused:{name}"]) for name in predictor.classes]) / 2.5
        assert own.confidence == pytest.approx(max(np.exp(logits) / np.exp(logits).sum()), abs=1e-3)
    assert all(event.end > event.start for event in predictor.detect(table, unknown=True))


@pytest.mark.parametrize(
    ("row", "fault"), [("7,12,down", "past the end"), ("1,1.02,down", "under two frames")]
)
def test_a_span_that_does_not_fit_is_refused_with_its_line(watched, tmp_path, row, fault):
    video = watched / "recordings/0.mp4"
    (tmp_path / "a.csv").write_text(f"path,start,end,label\n{video},1,2,across\n{video},{row}\n")
    with pytest.raises(InputError, match=f"line 3: .* {fault}"):
        train_recipe(tmp_path / "a.csv", watched / "clips", tmp_path / "run")


def test_long_videos_are_not_taken_for_clips(watched, tmp_path, decodings):
    write(tmp_path / "t/long.mp4", pictures([(None, 3)]), lambda seconds: 25 * seconds)
    data = {"source": watched / "clips", "target": tmp_path / "t", "work_dir": tmp_path / "run"}
    assert "--recordings" in tsda.check("quick", **data, cfg_options=TINY_FROZEN).faults[0]
    with pytest.raises(InputError, match="as --recordings"):
        tsda.train("quick", **data, cfg_options=TINY_FROZEN)
    assert not decodings


def test_a_model_of_format_4_opens_and_detects(model, watched, tmp_path):
    with safe_open(watched / "run/model.safetensors", "pt") as file:
        card = json.loads(file.metadata()["tsda"]) | {"format": 4}
    del card["habits"]
    save_file(
        load_file(watched / "run/model.safetensors"), tmp_path / "m", {"tsda": json.dumps(card)}
    )
    old, clip = tsda.load(tmp_path / "m", "cpu", "fp32"), watched / "clips/down/0.mp4"
    assert old.predict(clip) == model.predict(clip)
    assert_like(old.detect(stamped(pictures(SCRIPT[:3]))), SCRIPT[:3])


def test_a_timeline_decodes_once(model, watched, decodings):
    rows = model.predict_all(watched / "recordings/0.mp4", window=2).require_all()
    assert len(rows) == 4 and decodings == ["0.mp4"]
