import pytest
from support.video import FRAME_RATE, get_level, make_frame, write_video

from weathercam.monitor.errors import StationError
from weathercam.monitor.history import video_file
from weathercam.monitor.history.video_file import open_video_file
from weathercam.recognition.imaging.decoding import ImageError

FRAMES = [make_frame(10 + 8 * (index // FRAME_RATE)) for index in range(30 * FRAME_RATE)]  # one level each second


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv", "avi"])
def test_frames_are_read_at_their_offsets_in_any_order(tmp_path, suffix):
    offsets_s = [0, 1, 2, 13, 28, 7, 0]
    with open_video_file(write_video(tmp_path / f"12:00.{suffix}", FRAMES, keyframe_interval=18)) as video:
        assert list(video.get_sample_offsets_s(7)) == [0, 7, 14, 21, 28]
        levels = [get_level(video.read_frame(offset_s + 0.5, max_delay_s=1)) for offset_s in offsets_s]
    assert levels == pytest.approx([10 + 8 * offset_s for offset_s in offsets_s], abs=3)


def test_only_frames_after_the_nearest_keyframe_are_decoded(tmp_path, monkeypatch):
    decode_frames, decoded_times_s = video_file.decode_frames, []

    def record_frames(*arguments):
        for frame in decode_frames(*arguments):
            decoded_times_s.append(frame.time)
            yield frame

    monkeypatch.setattr(video_file, "decode_frames", record_frames)
    with open_video_file(write_video(tmp_path / "day.mp4", FRAMES)) as video:
        video.read_frame(10, max_delay_s=10)
        video.read_frame(20.4, max_delay_s=10)
    assert decoded_times_s == pytest.approx([10, 20, 20.2, 20.4])


def test_gap_in_the_recording_has_no_frame(tmp_path):
    path = write_video(tmp_path / "motion.mkv", FRAMES[:10], frame_numbers=[*range(5), *range(500, 505)])
    with open_video_file(path) as video:
        with pytest.raises(ImageError, match="no frame at this time"):
            video.read_frame(30, max_delay_s=30)
        assert get_level(video.read_frame(90, max_delay_s=30)) == pytest.approx(18, abs=3)


def test_unreadable_file_is_named(tmp_path):
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile day.mp4\n")
    write_video(tmp_path / "day.mp4", FRAMES[:5])
    write_video(tmp_path / "raw.h264", FRAMES[:5])
    for name, cause in ("list.mp4", "not a supported video"), ("raw.h264", "timestamps"), ("absent", "No such file"):
        with pytest.raises(StationError, match=cause), open_video_file(tmp_path / name):
            pass


def test_replay_samples_at_the_interval_and_follows_a_corrected_time_zone(sqlite_harness):
    path = write_video(sqlite_harness.directory / "export.mp4", FRAMES)

    def replay_in_zone(zone):
        sqlite_harness.configure(cameras=[{"name": "north", "source": "a.jpg", "interval": "10s", "timezone": zone}])
        return sqlite_harness.run_command("replay", "north", path, "--start", "2026-01-15 12:00").stdout

    replay_in_zone("UTC")
    assert "3 frames stored" in replay_in_zone("Europe/Berlin")
    assert "0 frames stored, 3 already there" in replay_in_zone("Europe/Berlin")
    rows = sqlite_harness.export_rows()
    assert [row["observed_at"] for row in rows] == [f"2026-01-15T11:00:{second:02}Z" for second in (0, 10, 20)]
    assert "error" not in {row["status"] for row in rows}


def test_start_is_required_for_a_video_and_rejected_for_a_directory(sqlite_harness):
    path = write_video(sqlite_harness.directory / "export.mp4", FRAMES[:5])
    assert "--start" in sqlite_harness.run_command("replay", "north", path, exit_code=1).stderr
    result = sqlite_harness.run_command("replay", "north", path.parent, "--start", "2026-01-15 12:00", exit_code=1)
    assert "requires a video file" in result.stderr


def test_video_whose_header_states_no_start_time_is_read(tmp_path):
    path = write_video(tmp_path / "sparse.mkv", FRAMES[:20:5], keyframe_interval=1, frame_numbers=[0, 50, 100, 150])
    with open_video_file(path) as video:
        assert list(video.get_sample_offsets_s(10)) == [0, 10, 20, 30]
        assert get_level(video.read_frame(20, max_delay_s=10)) == pytest.approx(26, abs=3)
