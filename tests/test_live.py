"""Streams, from pipes and from servers that these tests start on loopback."""

import base64
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import imageio_ffmpeg
import pytest
from footage import SCRIPT, assert_like, pictures, write
from rtsp_server import rtsp_server

import tsda
from tsda.cli import main
from tsda.errors import InputError
from tsda.models.model import Scorer

PASSWORD = "hunter2"
posix = pytest.mark.skipif(sys.platform == "win32", reason="pipes cannot be read on Windows")


@pytest.fixture(scope="module")
def model(watched):
    return tsda.load(watched / "run", "cpu", "fp32")


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write(tmp_path_factory.mktemp("live") / "gate.ts", pictures(SCRIPT))


def without_paths(events):
    return [event._replace(path="") for event in events]


@contextmanager
def played(video, to, *options):
    """By FFmpeg, as fast as it was filmed."""
    command = ["-v", "quiet", "-re", "-i", video, "-c", "copy", "-f", "mpegts", *options, "-y", to]
    with subprocess.Popen([imageio_ffmpeg.get_ffmpeg_exe(), *command]) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as own:
        return own.getsockname()[1]


@posix
def test_standard_input_gives_the_events_of_its_file(model, watched, video):
    command = [sys.executable, "-m", "tsda", "detect", watched / "run", "-", "--device", "cpu"]
    output = subprocess.run(command, input=video.read_bytes(), capture_output=True, check=True)
    rows = list(map(json.loads, output.stdout.splitlines()))
    assert_like(rows, SCRIPT)
    assert [row["end"] for row in rows] == [e.as_row()["end"] for e in model.detect(video)]


@posix
def test_a_slow_model_drops_windows_of_a_live_feed_alone(model, tmp_path, monkeypatch):
    warnings, features = [], Scorer.features
    monkeypatch.setattr("tsda.events.live.log.warning", warnings.append)
    monkeypatch.setattr(Scorer, "features", lambda *own: time.sleep(1) or features(*own))
    monkeypatch.setattr("tsda.events.live.LATE", 0.5)
    video, fifo = write(tmp_path / "a.ts", pictures([("across", 4)])), tmp_path / "fifo"
    os.mkfifo(fifo)
    threading.Thread(target=fifo.write_bytes, args=(video.read_bytes(),)).start()
    assert len(list(model.detect(fifo, unknown=True))) == 1 and not warnings
    with played(video, fifo):
        assert len(list(model.detect(fifo, unknown=True))) == 1
    assert "falling behind" in warnings[0]


def test_a_file_on_a_server_ends_and_its_password_stays_hidden(model, watched, video, capfd):
    class Guarded(BaseHTTPRequestHandler):
        def do_GET(self):
            secret = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            content = video.read_bytes() * (self.headers["Authorization"] == f"Basic {secret}")
            self.send_response(200 if content else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="gate"')
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if "cut" in self.path else content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Guarded) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/gate.ts"
        events = list(model.detect(address))
        assert without_paths(events) == without_paths(model.detect(video))
        assert events[0].path == address.replace(PASSWORD, "***")
        with pytest.raises(InputError, match="cut"):
            list(model.detect(address.replace("gate", "cut")))
        run = str(watched / "run")
        assert main(["detect", run, address.replace("me:", "you:")]) == 1
        assert main(["predict", run, address]) == main(["detect", run, address, "b.mp4"]) == 1
        server.shutdown()
    said = "".join(capfd.readouterr())
    assert "401" in said and PASSWORD not in said


def test_an_address_in_a_list_is_not_opened(model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "a.txt").write_text(f"http://127.0.0.1:{server.getsockname()[1]}/a.mp4\n")
        with pytest.raises(InputError, match=r"a\.mp4"):
            list(model.detect(tmp_path / "a.txt"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_detection_goes_on_when_a_killed_server_returns(model, video):
    address = f"http://127.0.0.1:{free_port()}/gate"
    with played(video, address, "-listen", "1") as server:
        first = None
        while not first:
            assert server.poll() is None
            events = model.detect(address)
            try:
                first = next(events)
            except InputError:  # It does not listen yet.
                continue
    with played(video, address, "-listen", "1"), closing(events):
        second = next(event for event in events if event.label == "across")
    assert_like([first], SCRIPT[:2])
    assert second.start > first.end + 1


def test_a_camera_that_speaks_rtsp(model, video):
    with rtsp_server(video, f"me:{PASSWORD}") as port:
        with closing(model.detect(f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/gate")) as events:
            assert_like([next(events), next(events)], SCRIPT[:4])
        with pytest.raises(InputError, match="401"):
            next(model.detect(f"rtsp://me:wrong@127.0.0.1:{port}/gate"))
