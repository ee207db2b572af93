"""The page in a real browser, as a file and as it is served. SEAFIND_BROWSER=firefox takes Firefox for Chromium."""

import json
import os
import shutil
from base64 import b64decode
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from helpers import contacts
from playwright.sync_api import expect, sync_playwright
from reviews import BOX_PX, COLOURS, SIZE_PX, apply, judged_frames, run_dive, write_photographs

from seafind_ros.outputs.ledgers import open_ledger, read_feedback
from seafind_ros.outputs.report import write_report
from seafind_ros.outputs.serving import serving

MARKUP = "</script><img src=x onerror=document.title='ran'>"
HANG_MS = 300_000
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
LAPTOP, TABLET = {"width": 1366, "height": 768}, {"width": 820, "height": 1180}
IS_FIREFOX = os.environ.get("SEAFIND_BROWSER") == "firefox"
only_chromium = pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot do this in Firefox")
expect.set_options(timeout=HANG_MS)


@pytest.fixture(scope="module")
def browser():
    name = "firefox" if IS_FIREFOX else "chromium"
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not on the PATH")
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path, timeout=HANG_MS)
        else:
            arguments = [*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            yield playwright.chromium.launch(executable_path=path, args=arguments, timeout=HANG_MS)


@pytest.fixture
def screen():
    return {"viewport": LAPTOP}


@pytest.fixture
def open_page(browser, screen):
    """Opens an address, or a folder's report.html. The test fails on any error, and on any request to elsewhere."""
    context, troubles = browser.new_context(**screen), []
    context.set_default_timeout(HANG_MS)

    def opened(place):
        url = place if isinstance(place, str) else (place / "report.html").as_uri()
        page = context.new_page()
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.on("request", lambda request: request.url.startswith((url, "data:", "blob:")) or troubles.append(request))
        page.goto(url)
        return page

    yield opened
    context.close()
    assert not troubles


@pytest.fixture
def out(tmp_path):
    """Four contacts, in the first four of five photographs."""
    run_dive(tmp_path / "out", recording=write_photographs(tmp_path / "reef", 5))
    return tmp_path / "out"


def exported(page):
    page.evaluate("() => { URL.createObjectURL = (file) => { window.file = file; return 'data:,'; }; }")
    page.keyboard.press("e")
    return json.loads(page.evaluate("file.text()"))["contacts"]


def verdicts(page):
    return page.evaluate("data.cards.map((card) => card.judgement.verdict)")


def card(page, index):
    return page.locator("article").nth(index)


def press_button(parent, name):
    parent.locator("button:visible", has_text=name).first.click()


def wait_until_saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def view_box(page):
    return [float(number) for number in page.locator("#map").get_attribute("viewBox").split()]


def test_it_shows_the_map_the_cards_and_the_charts(results, open_page):
    page = open_page(results)
    assert page.locator("article").count() == len(contacts(results))
    assert page.locator("#map .mark").count() == len(contacts(results))
    layers = [text.strip() for text in page.locator("#layers label").all_inner_texts()]
    assert layers == ["mosaic", "sidescan coverage", "camera coverage", "track"]
    assert page.locator(".latents circle").count() > 50
    assert "at nadir" in page.locator("aside .remark").last.inner_text()
    assert page.locator("h1").inner_text().startswith("dive, 20")

    kinds = [contact["kind"] for contact in contacts(results)]
    page.locator("#map .mark").nth(kinds.index("disappeared")).dispatch_event("click")
    change = page.locator("article.current")
    assert change.locator("figcaption").all_inner_texts() == ["before", "after"]
    expect(change.locator(".bar").first).to_have_text("2 m")
    assert "m long" in change.inner_text()


def test_a_review_by_keyboard_outlasts_a_reload_and_is_applied(out, open_page):
    page = open_page(out)
    page.keyboard.type(f"ctyre\narkn{MARKUP} are\nj1")
    page.reload()
    assert page.locator("#progress").inner_text() == "4 to review: 2 accepted, 1 rejected"
    apply(out, *exported(page))
    assert [contact["class"] for contact in contacts(out)] == ["tyre", "tyre", ""]

    page.evaluate("localStorage.clear()")
    page.reload()
    assert page.locator("article.rejected textarea").input_value() == f"{MARKUP} are"
    assert page.title() == "seafind: reef"


@only_chromium
def test_the_export_is_a_file_that_can_be_read(out, open_page):
    page = open_page(out)
    with page.expect_download() as download:
        page.keyboard.type("re")
    assert [judged.verdict for judged in read_feedback(download.value.path())] == ["rejected"]


def test_undo_takes_back_the_last_verdict_and_no_other(out, open_page):
    page = open_page(out)
    page.keyboard.type("jrkkau")
    assert verdicts(page) == [None, "rejected", None, None]
    assert "current" in card(page, 0).get_attribute("class")


def test_a_focused_note_selects_its_card_and_shows_all_of_itself(out, open_page):
    page = open_page(out)
    note = card(page, 1).locator("textarea")
    note.fill("a long note " * 30)
    assert note.evaluate("note => note.scrollHeight - note.clientHeight") <= 1
    page.keyboard.type("\nr")
    assert verdicts(page) == [None, "rejected", None, None]


def test_a_verdict_is_in_words_and_a_double_click_leaves_it(out, open_page):
    page = open_page(out)
    card(page, 0).get_by_text("Reject", exact=True).dblclick()
    assert card(page, 0).locator(".verdict").inner_text() == "✗ rejected"
    page.keyboard.press("v")
    page.locator("#viewer [data-verdict=accepted]").dblclick()
    assert verdicts(page) == ["accepted", None, None, None]


def test_a_verdict_on_a_box_that_made_no_contact_is_stored(tmp_path, open_page):
    run_dive(tmp_path, [2], placed=False, cut=True)
    page = open_page(tmp_path)
    page.keyboard.press("a")
    apply(tmp_path, *exported(page))
    assert judged_frames(tmp_path) == {"2.jpg": "accepted"}


@pytest.mark.parametrize("state", ["released", "present"])
def test_an_old_browsers_state_neither_hides_nor_destroys_a_newer_review(out, open_page, state):
    page, dive = open_page(out), contacts(out)[0]["dive"]
    if state == "released":
        old = json.dumps({"verdict": "accepted", "touched": True})
        page.evaluate("([key, old]) => localStorage.setItem(key, old)", [f"seafind/{dive}/1", old])
    else:
        page.keyboard.press("a")
    apply(out, {"dive": dive, "id": 1, "verdict": "rejected", "time_ms": 7})
    page.reload()
    assert "Yours was: ✓ accepted" in page.locator("article.rejected .rival").inner_text()
    apply(out, *exported(page))
    assert judged_frames(out) == {"0.jpg": "rejected"}

    press_button(page, "Use mine")
    apply(out, *exported(page))
    assert judged_frames(out) == {"0.jpg": "accepted"}


def test_two_tabs_of_the_file_share_their_judgements(out, open_page):
    first, second = open_page(out), open_page(out)
    first.keyboard.press("a")
    expect(second.locator("article.accepted")).to_have_count(1)
    second.keyboard.type("nnet\njr")
    expect(first.locator("article.rejected")).to_have_count(1)
    judged = [(entry["verdict"], entry["note"]) for entry in exported(first)]
    assert judged == [("accepted", "net"), ("rejected", "")]


def test_verdicts_that_were_never_exported_follow_their_objects_into_a_new_run(out, open_page):
    page = open_page(out)
    page.keyboard.type("jjjr")
    run_dive(out, [1, 3])
    page.reload()
    assert verdicts(page) == [None, "rejected"]


def test_a_position_is_in_degrees_and_minutes_too_and_is_selected_with_its_sign(out, open_page):
    positions = card(open_page(out), 0).locator(".position")
    assert positions.all_inner_texts() == ["-35.5000000, -150.2500000", "35° 30.0000\u2032 S, 150° 15.0000\u2032 W"]
    positions.first.dblclick()
    assert positions.page.evaluate("getSelection().toString()") == "-35.5000000, -150.2500000"


@only_chromium
def test_a_position_is_copied(out, open_page):
    page = open_page(out)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press_button(page, "Copy")
    assert page.evaluate("navigator.clipboard.readText()") == "-35.5000000, -150.2500000"


def test_the_map_follows_the_cards_and_cannot_be_zoomed_away(out, open_page):
    page = open_page(out)
    fitted = view_box(page)
    page.locator("#map").dispatch_event("wheel", {"deltaY": 20_000})
    assert view_box(page)[2] == pytest.approx(4 * fitted[2])
    page.locator("#map").dispatch_event("wheel", {"deltaY": -20_000})
    page.keyboard.type("jj")
    west_m, _, width_m, _ = view_box(page)
    assert 1 < width_m < 5
    assert west_m < 60 < west_m + width_m
    press_button(page, "Fit all")
    assert view_box(page) == fitted


def test_filters_and_more_like_this_reach_the_near_misses(tmp_path, open_page):
    run_dive(tmp_path, range(7), frames=7, faint=[6])
    page = open_page(tmp_path)
    assert page.locator("article").count() == 6
    page.keyboard.type("cbuoy\nar")
    page.select_option("#show", "unjudged")
    assert page.locator("article").count() == 4
    page.select_option("#show", "all")
    page.select_option("#class", "buoy")
    assert page.locator("article").count() == 1
    press_button(page, "More like this")
    first = page.evaluate("shown.map((card) => card.id)")[:3]
    assert sorted(first) == list(range(1, 8, len(COLOURS)))


@only_chromium
@pytest.mark.parametrize("screen", [{"viewport": TABLET, "has_touch": True}])
def test_fingers_zoom_the_map_and_the_picture_and_make_it_blink(out, open_page):
    page = open_page(out)

    def pinch(selector):
        box, session = page.locator(selector).bounding_box(), page.context.new_cdp_session(page)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for kind, reach in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90)):
            points = [{"x": x + side * reach, "y": y} for side in (-1, 1)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    # The taps come first, since a browser may take one just after a pinch for the end of that gesture.
    page.locator(".pictures").first.tap()
    page.locator("#viewer [data-key=b]").tap()
    expect(page.locator("#sheet figure").last).to_have_css("animation-name", "blink", timeout=60_000)
    width_px = page.locator("#sheet").bounding_box()["width"]
    pinch("#stage")
    assert page.locator("#sheet").bounding_box()["width"] == pytest.approx(3 * width_px, rel=0.01)

    page.keyboard.press("Escape")
    width_m = view_box(page)[2]
    pinch("#map")
    assert view_box(page)[2] == pytest.approx(width_m / 3, rel=0.01)


@pytest.mark.parametrize("screen", [{"viewport": LAPTOP}, {"viewport": TABLET}])
def test_of_five_thousand_cards_only_those_near_the_screen_are_built(out, open_page, screen):
    with open_ledger(out) as ledger:
        contents = ledger.contents()
    own = contents.cards[0] | {"looks": [], "picture": "", "heatmap": ""}
    cards = [own | {"id": id_, "key": f"many/{id_}", "at": [id_ % 70, id_ // 70]} for id_ in range(1, 5001)]
    write_report(MARKUP, contents.views, cards, out)
    page = open_page(out)
    page.locator("#map .mark").last.dispatch_event("click")
    page.keyboard.type("kkkaar")
    assert page.locator("#progress").inner_text() == "5000 to review: 2 accepted, 1 rejected"
    assert page.locator("article:not(:empty)").count() < 60
    assert page.evaluate("document.documentElement.scrollWidth") == screen["viewport"]["width"]
    assert page.locator("h1").inner_text() == MARKUP


def test_served_it_shows_the_whole_frame_and_stores_verdicts_and_drawn_boxes(out, open_page):
    with serving(out) as url:
        page = open_page(url)
        page.keyboard.type("nrope\nrv")
        expect(page.locator("#sheet > img")).to_have_attribute("alt", "1.jpg")
        assert page.locator("#sheet > img").evaluate("image => image.naturalWidth") == SIZE_PX[0]
        frame, box = (page.locator(selector).bounding_box() for selector in ("#sheet > img", ".box.own"))
        scale = frame["width"] / SIZE_PX[0]
        assert (box["x"] - frame["x"]) / scale == pytest.approx(BOX_PX[0], abs=1)

        page.keyboard.press("f")
        expect(page.locator("#sheet > img")).to_have_attribute("alt", "4.jpg")
        page.keyboard.type("ad")  # with no card in view, the first does nothing
        frame = page.locator("#sheet > img").bounding_box()
        scale = frame["width"] / SIZE_PX[0]
        page.mouse.move(frame["x"] + scale * 720, frame["y"] + scale * 540)
        page.mouse.down()
        page.mouse.move(frame["x"] + scale * 480, frame["y"] + scale * 360)
        page.mouse.up()
        page.keyboard.type("cdrum\n")
        wait_until_saved(page)
    rejected, drawn = read_feedback(out)
    assert (rejected.verdict, rejected.note) == ("rejected", "rope")
    assert drawn.label == "drum"
    assert drawn.box_px == pytest.approx(BOX_PX, abs=3)
    thumbnail = cv2.imdecode(np.frombuffer(drawn.picture, np.uint8), cv2.IMREAD_COLOR)
    assert np.abs(thumbnail.astype(int) - COLOURS[1]).max(axis=2).min() < 10
    assert len(contacts(out)) == 3


def test_a_served_tab_does_not_overrule_another_unseen(out, open_page):
    with serving(out) as url:
        first, second = open_page(url), open_page(url)
        second.evaluate("() => { refresh = () => {}; }")  # as if it had never lost the focus
        first.keyboard.press("a")
        wait_until_saved(first)
        second.keyboard.press("r")
        expect(second.locator("article.accepted .rival")).to_contain_text("Yours was: ✗ rejected")
        press_button(second, "Use mine")
        wait_until_saved(second)
        first.evaluate("dispatchEvent(new Event('focus'))")
        expect(first.locator("article.rejected")).to_have_count(1)
    assert judged_frames(out) == {"0.jpg": "rejected"}


def test_when_the_server_or_the_recording_has_gone_the_page_says_so_and_loses_nothing(out, open_page):
    shutil.rmtree(out.parent / "reef")
    with ExitStack() as stack:
        page = open_page(stack.enter_context(serving(out)))
        page.keyboard.press("v")
        expect(page.locator("#sheet .remark")).to_contain_text("say where it is with --dive")
    page.keyboard.press("a")
    expect(page.locator("#viewer .trouble")).to_contain_text("1 judgements are not saved")
    (entry,) = exported(page)
    assert b64decode(entry["picture"])
    apply(out, entry)
    assert judged_frames(out) == {"0.jpg": "accepted"}
