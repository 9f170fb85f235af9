"""Merging and scoring events, on worked examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsda.errors import without_secrets
from tsda.events.files import EventFile
from tsda.events.live import Pace
from tsda.events.merging import Event, Merger, Rules
from tsda.events.scoring import average_precision, event_metrics
from tsda.media.clip import Span


def merged(columns, rules=Rules(["a", "b", None], 0, 0, False)):  # noqa: B008
    """Of windows of 3 seconds, a second apart."""
    merger, events = Merger("", rules), []
    for start, column in enumerate(columns):
        events += merger.add(Span(start, start + 3), None if column is None else np.eye(3)[column])
    return [(e.start, e.end, e.label) for e in (*events, *merger.end(len(columns) + 2))]


def test_windows_are_merged_by_the_time_at_their_middles():
    assert merged([0, 0, 0, 1, 1, 1]) == [(0, 4, "a"), (4, 8, "b")]
    assert merged([0, 0, 1, 0, 0]) == merged([0, None, None, None, 0]) == [(0, 7, "a")]
    assert merged([2, 2, 1, 1, 2, 2]) == [(3, 5, "b")]


@given(st.lists(st.sampled_from([0, 1, 2, None]), max_size=12))
def test_events_never_overlap_and_each_that_starts_ends(columns):
    events = merged(columns, Rules(["a", "b", None], 0.7, 2, True))
    starts, ends = events[::2], events[1::2]
    assert [(start, None, label) for start, _, label in ends] == starts
    times = [edge for *span, _ in ends for edge in span]
    assert times == sorted(times)


def test_an_event_is_likelier_than_background_and_unknown_together():
    def labels(*belief):
        merger = Merger("", Rules(["fall", None, "unknown"], 0, 0, False))
        return [e.label for e in (*merger.add(Span(0, 1), np.array(belief)), *merger.end(1))]

    assert labels(0.6, 0.1, 0.3) == ["fall"] and labels(0.4, 0.25, 0.35) == ["unknown"]
    assert labels(0.4, 0.35, 0.25) == labels(0.4, 0, 0) == []


def test_precision_as_activitynet_defines_it():
    true = [Event("v", 10 * n, 10 * n + 4, "a", 1) for n in range(3)]
    spans = (0, 4), (50, 54), (0.5, 4), (11, 14), (20, 21.6)  # Overlaps 1, 0, taken, 0.75 and 0.4.
    found = [Event("v", *span, "a", 1 - n / 10) for n, span in enumerate(spans)]
    assert average_precision(found, true, 0.3) == pytest.approx((1 + 3 / 5 + 3 / 5) / 3)
    metrics = event_metrics([*found, Event("w", 0, 4, "a", 0.1)], true, seconds=1800)
    assert metrics["map"] == pytest.approx((6 * (1 + 2 / 4) / 3 + 4 * 1 / 3) / 10)
    strict = metrics["overlaps"]["0.5"]
    assert (strict["precision"], strict["recall"], strict["f1"]) == (2 / 6, 2 / 3, 4 / 9)
    assert strict["false_alarms_per_hour"] == 8


def test_a_label_stays_text(tmp_path):
    for name, text in {"e.vtt": "=a --&gt; &lt;b&gt; (50%)", "e.csv": '"\'=a -->\n\n<b>"'}.items():
        file = EventFile(tmp_path / name, ["v"])
        file.add(Event("v", 3599.9996, 3601, "=a -->\n\n<b>", 0.5))
        assert text in (tmp_path / name).read_text()
    assert "01:00:00.000 --> 01:00:01.000" in (tmp_path / "e.vtt").read_text()


def test_overlapping_windows_are_dropped_first():
    def admitted(late):
        pace = Pace("gate", lambda seconds: late)
        return [start for start in range(7) if pace.admits(Span(start, start + 3))]

    assert [admitted(late) for late in (1, 3, 9)] == [list(range(7)), [0, 3, 6], []]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("rtsp://me:se/c@r#t@cam:554/a", "rtsp://me:***@cam:554/a"),
        ("no such file: rtsp:/me:secret@cam/a", "no such file: rtsp:/me:***@cam/a"),
        ("https://secret@cam/a", "https://***@cam/a"),
        ("http://cam/v?user=me&pwd=secret&channel=2", "http://cam/v?user=me&pwd=***&channel=2"),
        ("rtsp://cam:554/user=me_password=secret_ch=1", "rtsp://cam:554/user=me_password=***"),
        ("http://cam/v?loginpas=secret", "http://cam/v?loginpas=***"),
        ("me:secret@10.0.0.2: no such file", "me:***@10.0.0.2: no such file"),
        ("clips/a:b@c.mp4", "clips/a:b@c.mp4"),
    ],
)
def test_passwords_are_hidden(given, shown):
    assert without_secrets(given) == shown
