"""The review page in Chromium, used by keyboard and mouse while a driver adds trials."""

from contextlib import closing

import pytest

from robogate_ros import Campaign
from tests.report.review.browser import Browser
from tests.report.review.reviewed_campaign import (
    MARKUP,
    add_clip,
    build_hardware_spec,
    run_trials,
    serve_directory,
)

# The number that the clip's current frame shows, as `read_frame_index` reads it.
FRAME_INDEX_SCRIPT = """{
  const context = new OffscreenCanvas(128, 64).getContext("2d");
  context.drawImage(document.querySelector("video"), 0, 0);
  const isSet = (bit) => context.getImageData(8 + 16 * bit, 32, 1, 1).data[1] > 127;
  [0, 1, 2, 3, 4, 5, 6, 7].reduce((sum, bit) => sum + (isSet(bit) << bit), 0);
}"""
# The cursor's time, from its position in the plot's frame and the axis's duration of 3 s.
CURSOR_TIME_SCRIPT = """{
  const frame = document.querySelector("#plots .frame").getBBox();
  3 * (document.querySelector("#cursor").getBBox().x - frame.x) / frame.width;
}"""


def check_clip_and_cursor(browser):
    browser.wait_until("document.querySelector('video')?.currentTime > 0.1")
    browser.click_element("#plots", 0.6)
    cursor_time = browser.evaluate_script(CURSOR_TIME_SCRIPT)
    assert cursor_time == pytest.approx(1.8, abs=0.1)
    browser.wait_until(f"Math.abs(eval({FRAME_INDEX_SCRIPT!r}) - {9.5 + 25 * cursor_time}) < 1.5")
    browser.press_key(" ")
    browser.wait_until("document.querySelector('video').ended")
    browser.wait_until(f"eval({CURSOR_TIME_SCRIPT!r}) > 2.95")
    assert browser.evaluate_script(FRAME_INDEX_SCRIPT) == 85


def test_reviewer_labels_undoes_corrects_and_dismisses(tmp_path):
    task = {"name": "tending", "stages": ["load"], "failure_modes": ["not_seated"]}
    spec = build_hardware_spec(task=task, policy={"name": MARKUP})
    with (
        Campaign.open(tmp_path / "run", spec, seed=0) as campaign,
        closing(Browser(tmp_path / "browser")) as browser,
        serve_directory(campaign.directory) as server,
    ):
        run_trials(campaign, "unsure", "success", "unsure", "collision")
        add_clip(campaign, 1, tmp_path)
        browser.open_url(server.url)
        browser.wait_for_text("#title", MARKUP)
        browser.wait_for_text("#tables", MARKUP)
        assert browser.evaluate_script("document.images.length") == 0
        assert browser.evaluate_script("document.querySelectorAll('#plots .curve').length") == 2
        check_clip_and_cursor(browser)

        for key, expected_trial in (("s", 3), ("u", 1), ("1", 3)):
            browser.press_key(key)
            browser.wait_for_text("#trial-name", f"Trial {expected_trial}")
        browser.press_key("f", is_repeat=True)
        browser.press_key("a")  # The scorer has no outcome to agree with in the user's own task.
        browser.press_key("s")
        browser.wait_for_text("#alerts", "The scorer inferred a collision")
        browser.press_key("s")
        browser.wait_for_text("#question", "dismisses the collision")
        browser.press_key("Enter")  # An empty reason is not accepted.
        browser.type_text("a cable")
        browser.press_key("Enter")
        browser.wait_for_text("#empty", "No trial needs a label")

        run_trials(campaign, "unsure")
        browser.wait_for_text("#trial-name", "Trial 5")
        browser.click_element("[data-filter=Success]")
        browser.wait_for_text("#trial-name", "Trial 2")
        browser.press_key("v")
        browser.wait_for_text("#question", "Why does success become void?")
        browser.type_text("no part")
        browser.press_key("Enter")
        browser.wait_for_text("#trial-name", "Trial 3")
        browser.press_key("u")
        browser.wait_for_text("#trial-name", "Trial 2")
        browser.click_element("[data-filter=Disagreement]")
        browser.wait_for_text("#trial-name", "Trial 4")
        assert browser.read_text("#rows").split() == ["4", "success", "disagreement"]
        assert not browser.errors
        origin = server.url.partition("?")[0]
        assert all(url.startswith((origin, "data:")) for url in browser.requested_urls)
        campaign.refresh()
    assert [
        (trial.outcome, trial.failure_mode, trial.corrections) for trial in campaign.trials
    ] == [
        ("failure", "not_seated", 1),
        ("success", None, 2),
        ("success", None, 0),
        ("success", None, 0),
        (None, None, 0),
    ]
    assert campaign.trial(4).collision_dismissal == "a cable"
