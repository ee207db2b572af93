"""The report in a real browser, with no network."""

import json
import shutil
from dataclasses import replace

import cv2
import pytest
from helpers import SHORT, contacts, observation, odometry, seafind, settings
from playwright.sync_api import sync_playwright

from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.replay import replay
from seafind_ros.simulation.survey import Scenery

MARKUP = "</script><img src=x onerror=document.title='ran'>"
HANG_MS = 900_000
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        arguments = [*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=path, args=arguments, timeout=HANG_MS)


@pytest.fixture
def open_report(browser):
    context, troubles = browser.new_context(offline=True, viewport={"width": 1400, "height": 900}), []
    context.set_default_timeout(HANG_MS)

    def opened(folder):
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or troubles.append(request)
        )
        page.goto((folder / "report.html").as_uri())
        return page

    yield opened
    context.close()
    assert not troubles


def exported(page, folder):
    with page.expect_download() as download:
        page.keyboard.press("e")
    download.value.save_as(folder / "review.json")
    return folder / "review.json"


def test_it_shows_the_map_the_cards_and_the_charts(results, open_report):
    page = open_report(results)
    assert page.locator("article").count() == len(contacts(results))
    assert page.locator("#map .mark").count() == len(contacts(results))
    assert page.locator("#layers label").all_inner_texts() == [
        " mosaic",
        " sidescan coverage",
        " camera coverage",
        " track",
    ]
    assert page.locator("article img").evaluate_all("images => images.slice(0, 4).every(i => i.naturalWidth > 5)")
    assert page.locator(".latents circle").count() > 50
    assert page.locator(".scores").count() == 1
    assert "at nadir" in page.locator(".remark").last.inner_text()

    page.locator("#map .mark").last.dispatch_event("click")
    assert "current" in page.locator("article").last.get_attribute("class")
    page.keyboard.press("b")
    assert page.locator(".passes img").first.evaluate("i => getComputedStyle(i).animationName") == "blink"
    before = page.locator("#map").get_attribute("viewBox")
    page.locator("#map").dispatch_event("wheel", {"deltaY": -300})
    assert page.locator("#map").get_attribute("viewBox") != before


def test_review_by_keyboard_and_its_export(results, open_report):
    page = open_report(results)
    first, second, *rest = contacts(results)
    page.keyboard.type(f"arkn{MARKUP} are\nja")
    page.keyboard.type("ku")
    page.reload()  # nothing is lost
    assert page.locator("#progress").inner_text() == "6 to review: 1 accepted, 1 rejected"
    assert seafind("report", results, "--review", exported(page, results)).returncode == 0
    after = contacts(results)
    assert [contact["id"] for contact in after] == [first["id"], *(contact["id"] for contact in rest)]
    assert after[0]["state"] == "confirmed"
    judged = {entry["id"]: entry for entry in json.loads((results / "review.json").read_bytes())["contacts"]}
    assert judged[second["id"]]["verdict"] == "rejected"
    assert judged[second["id"]]["note"] == f"{MARKUP} are"

    page.evaluate("localStorage.clear()")
    page.reload()
    assert page.locator("article.rejected input").input_value() == f"{MARKUP} are"
    assert "t-SNE" in page.locator("aside").inner_text()
    assert page.title().startswith("seafind")


def test_boxes_without_a_position_are_reviewed_too_and_names_stay_text(tmp_path, open_report):
    name = "<img src=x onerror=alert(1)>.png"
    cv2.imwrite(
        str(tmp_path / name),
        Scenery(replace(SHORT, line_length_m=1)).photograph(SHORT.map_from_body(0) @ SHORT.body_from_camera(0)),
    )
    page = open_report(replay(tmp_path, tmp_path / "out").output)
    assert f"No position: {name}" in page.locator("article").inner_text()
    assert page.locator("#chart").is_hidden()
    page.keyboard.press("r")
    (judged,) = json.loads(exported(page, tmp_path).read_bytes())["contacts"]
    assert judged["verdict"] == "rejected"
    assert judged["frames"] == [name]
    assert len(judged["picture"]) > 500


def test_a_thousand_contacts(tmp_path, open_report):
    folder, picture = OutputFolder(tmp_path / "many", "many", settings(navigation__datum=(1, 2))), b"\xff\xd8"
    for number in range(1000):
        box = SeabedBox.square((number % 40 * 30, number // 40 * 30, -20), 0.3, 0.05)
        folder.manager.navigate(odometry(number, box.centre_m))
        found = observation(box, thumbnail=picture, heatmap=picture)
        folder.manager.add(
            FrameResult(number * SECOND_NS, str(number), "searched", observations=(found,), lost=number == 7)
        )
    folder.commit()
    folder.finish()
    folder.close()
    page = open_report(folder.path)
    page.keyboard.type("a" * 30)
    assert page.locator("#progress").inner_text() == "1000 to review: 30 accepted, 0 rejected"
    assert page.locator(".remark").last.inner_text().startswith("1 frames were lost")
