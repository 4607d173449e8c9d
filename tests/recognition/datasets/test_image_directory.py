import pytest

from weathercam.recognition.datasets.image_directory import DatasetError, list_labelled_files


def create_and_list(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return {file.relative_to(directory).as_posix(): label for file, label in list_labelled_files(directory).items()}


def test_directory_names_are_normalized_and_system_files_ignored(tmp_path, caplog):
    ignored = ["Fog/Thumbs.db", "Fog/._1.JPG", "Fog/@eaDir/1.jpg", "__MACOSX/Fog/1.jpg", "cover.jpg"]
    expected = {"Fog/1.JPG": "fog", "FOGGY/2024/05/é 1.jpeg": "fog", "No Fog/1.png": "no_fog", "Dust/a/1.jpg": "dust"}
    assert create_and_list(tmp_path, *ignored, *expected) == expected
    assert "skipped 1 images" in caplog.text


@pytest.mark.parametrize(
    "expected",
    [
        {"north/Sunny/1.jpg": "clear", "south/rain/1.jpg": "rain", "south/dust/1.jpg": "dust"},
        {"download/wet/1.jpg": "wet", "download/dry/may/1.jpg": "dry"},
    ],
)
def test_class_directories_may_be_nested(tmp_path, expected):
    assert create_and_list(tmp_path, *expected) == expected


def test_numbered_frames_stay_in_order(tmp_path):
    assert [*create_and_list(tmp_path, "fog/10.jpg", "fog/9.jpg")] == ["fog/9.jpg", "fog/10.jpg"]


def test_class_directory_may_be_a_symbolic_link(tmp_path):
    create_and_list(tmp_path / "elsewhere", "x/1.jpg")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/fog").symlink_to(tmp_path / "elsewhere/x")
    assert create_and_list(tmp_path / "set") == {"fog/1.jpg": "fog"}


def test_images_without_class_directories_are_rejected(tmp_path):
    with pytest.raises(DatasetError, match="no images in class directories"):
        create_and_list(tmp_path, "1.jpg")


def test_images_in_unsupported_formats_are_counted(tmp_path, caplog):
    assert create_and_list(tmp_path, "fog/1.jpg", "fog/2.HEIC", "fog/3.tif") == {"fog/1.jpg": "fog"}
    assert "skipped 2 images. TIFF, HEIC" in caplog.text
