"""The pages in headless Chromium, on the real server, with simulated frames."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from playwright.sync_api import expect, sync_playwright
from support.harness import NORTH
from support.servers import require_program
from support.web import SPECIAL_CHARACTER_NAME, get_time_minutes_ago, run_server

from weathercam.recognition.datasets.synthetic import render_jpeg

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PASSWORD = "open sesame"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def server(sqlite_harness):
    cameras = [NORTH, {"name": SPECIAL_CHARACTER_NAME + "w" * 60, "source": "frame.jpg", "interval": "1s"}]
    with run_server(sqlite_harness, cameras, password=PASSWORD) as web_server:
        yield web_server


@pytest.fixture
def page(browser, server):
    """An authenticated tab. A script error, a failed image or a CSP violation fails the test."""
    errors = []
    with browser.new_context(base_url=server.url, http_credentials={"username": "", "password": PASSWORD}) as context:
        tab = context.new_page()
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(error.message))
        yield tab
    assert [text for text in errors if "ERR_CONNECTION" not in text] == []


def get_observations(harness):
    return harness.query("SELECT weather, corrected FROM weather_observations ORDER BY observed_at")


def open_camera_page(page):
    page.goto("/")
    page.get_by_role("link", name="north", exact=True).click()


def test_every_page_loads_images_and_fits_phone_width(page, sqlite_harness):
    archive = sqlite_harness.write_archive(*["clear"] * 5, "fog", "fog", "fog", "rain", interval=timedelta(hours=1))
    sqlite_harness.run_command("replay", "north", archive)
    for camera in sqlite_harness.station.camera_configs:
        sqlite_harness.observe(
            "fog", "fog", "fog", camera=camera, start=get_time_minutes_ago(11), jpeg=render_jpeg("fog")
        )
    page.set_viewport_size({"width": 340, "height": 700})
    min_image_counts = {"/": 2, "/cameras/1": 4, "/cameras/2?day=2026-01-15": 11, "/review": 7, "/alerts": 0}
    for path, min_image_count in min_image_counts.items():
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, path
        widths = page.locator("main img").evaluate_all("images => images.map(image => image.naturalWidth)")
        assert all(widths), path
        assert len(widths) >= min_image_count, path


def test_review_shortcuts_label_skip_and_undo(page, sqlite_harness):
    for confidence in (0.8, 0.4, 0.6):
        sqlite_harness.observe("clear", confidence=confidence, jpeg=render_jpeg("clear"))
    page.goto("/review")

    def press_key(key, expected):
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator("#queue")).to_contain_text(expected)

    page.keyboard.press("Control+c")
    press_key("f", expected="60% sure")
    press_key("n", expected="80% sure")
    press_key("R", expected="Nothing more to review")
    assert get_observations(sqlite_harness) == [("rain", 1), ("fog", 1), ("clear", 0)]
    press_key("u", expected="80% sure")
    press_key("u", expected="40% sure")
    assert get_observations(sqlite_harness) == [("clear", 0)] * 3


def test_retrain_button_shows_training_report(page, sqlite_harness):
    sqlite_harness.observe("clear", jpeg=render_jpeg("clear"))
    page.goto("/review")
    page.get_by_role("button", name="Retrain north").click()
    expect(page.locator("#training")).to_contain_text("label")


def test_frame_is_selected_by_calendar_and_timeline_and_corrected(page, sqlite_harness):
    sqlite_harness.observe("clear", "rain", "rain", interval=timedelta(hours=1), jpeg=render_jpeg("rain"))
    sqlite_harness.observe("overcast", start=sqlite_harness.now + timedelta(days=40))
    open_camera_page(page)
    page.locator(".calendar a", has_text="2026-01-15").click()
    page.locator(".timeline a", has_text="Clear, 10:00 to 11:00").click(position={"x": 5, "y": 20})
    expect(page.locator("#frame")).to_contain_text("10:00:00")
    page.get_by_role("button", name="Fog").click()
    expect(page.locator("#frame .observation")).to_have_text("Fog Corrected was clear")
    assert get_observations(sqlite_harness)[0] == ("fog", 1)
    page.get_by_role("button", name="Undo correction").click()
    expect(page.locator("#frame .observation")).to_contain_text("Clear 90% sure")


def test_click_within_timeline_segment_selects_nearest_frame(page, sqlite_harness):
    sqlite_harness.observe(*["clear"] * 16, interval=timedelta(minutes=30))
    open_camera_page(page)
    timeline = page.locator(".timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 16.4 / 24, "y": 28})
    expect(page.locator("#frame")).to_contain_text("16:30:00")


def test_manual_observation_is_saved_and_downloaded(page):
    open_camera_page(page)
    page.get_by_label("From").fill("2026-01-15T01:00")
    page.get_by_label("Until").fill("2026-01-15T03:30")
    page.get_by_label("Weather", exact=True).fill("fog")
    page.get_by_role("button", name="Save entry").click()
    expect(page.locator("#day .legend")).to_contain_text("Fog 2 h 30 min")
    with page.expect_download() as download:
        page.get_by_role("button", name="Daily").click()
    assert download.value.suggested_filename == "north-daily.csv"
    assert download.value.path().read_text().splitlines()[1].startswith("north,2026-01-15,fog,0.0,0.0,150.0,")


def test_dashboard_refreshes_and_keeps_ages_counting_after_the_station_stops(page, sqlite_harness, server):
    page.set_viewport_size({"width": 340, "height": 300})
    page.clock.install()
    page.goto("/")
    sqlite_harness.observe("rain", start=get_time_minutes_ago(0), jpeg=render_jpeg("rain"))
    expect(page.locator("#cameras")).to_contain_text("Rain 90% sure")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_text("Working")).to_be_visible()
    server.stop()
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Working")).to_be_hidden()
    page.clock.fast_forward("03:00:00")
    expect(page.locator(".observation time")).to_have_text("3 h ago")


def test_text_selection_pauses_the_dashboard_visibly_and_briefly(page, sqlite_harness):
    sqlite_harness.observe("rain", start=get_time_minutes_ago(0))
    page.clock.install(time="2001-01-01")  # the browser's clock need not agree with the station's
    page.goto("/")
    page.clock.pause_at("2001-01-01T01:00")
    page.reload()
    age = page.locator(".observation time")
    initial_age_s = float(age.get_attribute("data-age-s"))
    page.locator(".card", has_text="Rain").select_text()
    sqlite_harness.observe("fog", start=sqlite_harness.now - timedelta(seconds=299))
    page.clock.fast_forward(20_000)
    expect(page.get_by_role("alert")).to_contain_text("paused")
    assert int(age.inner_text().removesuffix(" s ago")) >= int(initial_age_s) + 20
    assert "Rain" in page.evaluate("getSelection().toString()")
    page.clock.resume()
    page.clock.fast_forward(20_000)
    expect(page.locator("#cameras")).to_contain_text("Fog 90% sure")
    expect(page.get_by_role("alert")).to_be_hidden()


@contextmanager
def serve_cameras(harness, site_sizes):
    """Serve cameras in sites of `site_sizes`, where 1 is no site. The last is down; the one before has fog."""
    sites = [
        {"site": f"site {index}"} if size > 1 else {} for index, size in enumerate(site_sizes) for _ in range(size)
    ]
    cameras = [NORTH | {"name": f"camera {index:02}"} | site for index, site in enumerate(sites)]
    with run_server(harness, cameras) as web_server:
        for camera, outcomes in zip(reversed(cameras), (["error"] * 6, ["fog"] * 3, ["clear"]), strict=False):
            start = get_time_minutes_ago(5 * len(outcomes))
            harness.observe(*outcomes, camera=camera["name"], start=start, jpeg=render_jpeg("fog"))
        yield web_server.url


def count_cards_in_viewport(page):
    is_visible = "({top, bottom, right}) => top >= 0 && bottom <= innerHeight && right <= innerWidth"
    script = f"cards => cards.map(card => card.getBoundingClientRect()).filter({is_visible}).length"
    return page.locator(".card").evaluate_all(script)


@pytest.mark.parametrize("site_sizes", [[1] * 40, [17, 7, 7, 3, 2, 1, 1, 2]], ids=["no sites", "uneven sites"])
def test_forty_cameras_fit_one_desktop_screen(browser, sqlite_harness, site_sizes):
    with serve_cameras(sqlite_harness, site_sizes) as url, browser.new_page() as page:
        page.goto(url)
        for width, height in ((1280, 720), (1920, 1080)):
            page.set_viewport_size({"width": width, "height": height})
            assert count_cards_in_viewport(page) == 40
        page.set_viewport_size({"width": 360, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for name in ("camera 38", "camera 39"):
            expect(page.locator(".card", has_text=name)).to_be_in_viewport(ratio=1)
        expect(page.get_by_text("made up")).to_be_visible()


def test_three_cameras_fit_a_phone_with_episodes_and_faults_first(browser, sqlite_harness):
    with serve_cameras(sqlite_harness, [1, 1, 1]) as url, browser.new_page() as page:
        page.set_viewport_size({"width": 360, "height": 640})
        page.goto(url)
        assert page.locator(".card h2").all_inner_texts() == ["camera 01", "camera 02", "camera 00"]
        assert count_cards_in_viewport(page) == 3
