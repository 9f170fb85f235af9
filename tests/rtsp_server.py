"""As much of an RTSP camera as a client needs (RFC 2326 and 6184). FFmpeg cannot be one."""

import base64
import re
import struct
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av

DESCRIPTION = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=gate\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    "a=rtpmap:96 H264/90000\r\na=control:video\r\n"
)
HEADERS = {
    "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(DESCRIPTION)}\r\n",
    "SETUP": "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nSession: 1\r\n",
}


def _packets(video):
    """Of an MPEG-TS file, whose clock is RTP's. Each of its NAL units must fit in one."""
    number = 0
    with av.open(video) as container:
        for packet in container.demux(video=0):
            units = re.split(b"\0?\0\0\1", bytes(packet))[1:]
            for place, unit in enumerate(units, 1):
                kind, number = 96 + 128 * (place == len(units)), number + 1
                yield struct.pack(
                    ">cBHBBHII", b"$", 0, 12 + len(unit), 128, kind, number, packet.pts, 1
                )
                yield unit


@contextmanager
def rtsp_server(video, login):
    """Yields its port."""

    class Camera(StreamRequestHandler):
        def handle(self):
            method = ""
            with suppress(OSError, TypeError):  # The client has left.
                while method != "PLAY":
                    method = self.answer()
                self.wfile.write(b"".join(_packets(video)))
                self.rfile.read(1)

        def answer(self):
            request = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")).decode()
            number, method = re.search(r"CSeq: (\d+)", request)[1], request.split()[0]
            status, headers = "200 OK", HEADERS.get(method, "")
            if base64.b64encode(login.encode()).decode() not in request:
                status, headers, method = "401 No", 'WWW-Authenticate: Basic realm="gate"\r\n', ""
            body = DESCRIPTION * (method == "DESCRIBE")
            self.wfile.write(f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{headers}\r\n{body}".encode())
            return method

    with ThreadingTCPServer(("127.0.0.1", 0), Camera) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
