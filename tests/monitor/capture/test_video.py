import numpy as np
import pytest
from support.cameras import HttpCamera, make_raw_response, make_response
from support.video import get_level, make_frame, write_video

from weathercam.monitor.capture import CaptureError, capture_image
from weathercam.monitor.config.schema import CameraConfig

FRAMES = [make_frame(120)] * 10
OLD_THEN_NEW_FRAMES = [make_frame(60)] * 10 + [make_frame(180)] * 5


def capture_level(source, **options):
    return get_level(capture_image(CameraConfig(name="gate", source=source, **options)).image)


def serve_directory(directory, received_headers):
    def respond(request):
        received_headers.append(request.headers)
        make_response((directory / request.path.rpartition("/")[2]).read_bytes())(request)

    return respond


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_video_file_yields_a_frame(tmp_path, name):
    with HttpCamera(write_video(tmp_path / name, FRAMES).read_bytes()) as camera:
        assert capture_level(camera.url) == pytest.approx(120, abs=4)


@pytest.mark.parametrize(
    ("name", "options"), [("live.ts", {}), ("live.flv", {}), ("live.mp4", {"movflags": "frag_keyframe+empty_moov"})]
)
def test_stream_that_stays_open_yields_a_frame_after_its_black_frames(tmp_path, name, options):
    data = write_video(tmp_path / name, [np.zeros_like(FRAMES[0])] * 3 + FRAMES * 3, **options).read_bytes()
    with HttpCamera(make_raw_response(b"HTTP/1.1 200 OK\r\n\r\n" + data, b"\0", 60)) as camera:
        assert capture_level(camera.url) == pytest.approx(120, abs=4)


@pytest.mark.parametrize("options", [{}, {"hls_segment_type": "fmp4"}, {"hls_flags": "single_file"}], ids=str)
def test_hls_yields_the_newest_segment(tmp_path, options):
    write_video(tmp_path / "media.m3u8", OLD_THEN_NEW_FRAMES, "hls", hls_time="1", **options)
    (tmp_path / "snapshot.jpg").write_text(
        '#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000,CODECS="mp4a.40.2"\naudio.m3u8\n'
        "#EXT-X-STREAM-INF:BANDWIDTH=9000,RESOLUTION=128x96\nmedia.m3u8\n"
    )
    received_headers = []
    with HttpCamera(serve_directory(tmp_path, received_headers)) as camera:
        assert capture_level(camera.url, headers={"X-Key": "k-1"}) == pytest.approx(180, abs=4)
    assert {headers["X-Key"] for headers in received_headers} == {"k-1"}


def test_hls_segment_on_another_origin_receives_no_headers(tmp_path):
    write_video(tmp_path / "snapshot.jpg", FRAMES, "mpegts")
    received_headers = []
    with (
        HttpCamera(serve_directory(tmp_path, received_headers)) as other_server,
        HttpCamera(f"#EXTM3U\n#EXTINF:2,\n{other_server.url}\n".encode()) as camera,
    ):
        assert capture_level(camera.url, headers={"X-Key": "k-1"}) == pytest.approx(120, abs=4)
    assert [headers["X-Key"] for headers in received_headers] == [None]


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (b'#EXTM3U\n#EXT-X-KEY:METHOD=AES-128,URI="key"\n#EXTINF:2,\na.ts\n', "HLS stream is encrypted"),
        (b"#EXTM3U\n#EXTINF:two,\na.ts\n", "HLS playlist is malformed"),
        (b"#EXTM3U\n#EXTINF:2,\nfile:///segment.ts\n", "not a valid HTTP address"),
        (b'<?xml version="1.0"?><MPD></MPD>', "MPEG-DASH"),
        (make_response(b"\x07" * 999, headers={"Content-Type": "video/mp4"}), "no frame from the video stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_video_is_reported(response, reason):
    with HttpCamera(response) as camera, pytest.raises(CaptureError, match=reason):
        capture_level(camera.url)
