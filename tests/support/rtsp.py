"""RTSP cameras on loopback: a real mediamtx server, fed live by real encoders."""

import base64
import hashlib
import json
import subprocess
import threading
from contextlib import contextmanager

import av
import trustme
from support.servers import find_free_port, is_listening, require_program, wait_until

FRAME_RATE = 20
LOW_LATENCY_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency"}
ENCODERS = {
    "libx264": LOW_LATENCY_OPTIONS,
    "libx265": LOW_LATENCY_OPTIONS | {"x265-params": "log-level=none:scenecut=0"},
}


class RtspServer:
    """Anyone may publish. With `credentials`, reading requires them, by `method`: "basic" or "digest"."""

    def __init__(self, directory, credentials=None, method="basic"):
        self.port, self.tls_port, self.ca_file = find_free_port(), find_free_port(), directory / "ca.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(directory / "server.pem")
        username, password = credentials or ("any", "")
        if credentials and method == "basic":  # mediamtx accepts special characters only in a hashed password
            password = "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspsAddress": f"127.0.0.1:{self.tls_port}",
            "rtspTransports": ["tcp"],
            "rtspEncryption": "optional",
            "rtspServerKey": "server.pem",
            "rtspServerCert": "server.pem",
            "rtspAuthMethods": [method],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": username, "pass": password, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        (directory / "mediamtx.yml").write_text(json.dumps(settings))
        self._process = subprocess.Popen([require_program("mediamtx"), "mediamtx.yml"], cwd=directory)

    def __enter__(self):
        wait_until(lambda: self._process.poll() is not None or is_listening(self.tls_port))
        assert self._process.poll() is None, "mediamtx did not start"
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def publish_stream(self, path, scene, codec="libx264", keyframe_interval=10):
        """Stream whatever BGR array `scene()` returns, or pause while it is None. Yields the stream's URL."""
        url, stop = f"rtsp://127.0.0.1:{self.port}/{path}", threading.Event()
        with av.open(url, "w", format="rtsp", container_options={"rtsp_transport": "tcp"}) as output:
            video = output.add_stream(codec, FRAME_RATE, ENCODERS[codec] | {"g": str(keyframe_interval)})
            video.codec_context.height, video.codec_context.width = scene().shape[:2]
            output.start_encoding()

            def send_frames():
                while not stop.wait(1 / FRAME_RATE):
                    if (pixels := scene()) is not None:
                        output.mux(video.encode(av.VideoFrame.from_ndarray(pixels, format="bgr24")))

            sender = threading.Thread(target=send_frames)
            sender.start()
            try:
                yield url
            finally:
                stop.set()
                sender.join()
