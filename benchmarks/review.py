"""`robogate review` on a hardware campaign of 5,000 scored trials with eight conditions, of which a
fifth await a label and each has a clip. Times are wall-clock medians of five starts, in headless
Chromium. The page is open when it shows the list, the verdict, and the first trial with its plots
and the first frame of its clip. The baseline is `robogate status`, which only reads the campaign.
A label's time runs from the key press until the next trial is shown, with the write to disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.report import CONDITIONS, simulate_assessments
from robogate_ros import Campaign, Spec
from robogate_ros.recordings.file_names import format_trial_name
from tests.report.review.browser import Browser
from tests.report.review.reviewed_campaign import add_clip

TRIAL_COUNT = 5000
START_COUNT = 5
LABEL_COUNT = 100
TARGET_S = 1.0
ROBOGATE = (sys.executable, "-m", "robogate_ros")
IS_OPEN_SCRIPT = """document.querySelector("video")?.readyState >= 2
  && document.querySelector(".row") && !document.querySelector("#headline").hidden"""


def create_campaign(directory, rng):
    pool = simulate_assessments(rng)
    document = {"policy": {"name": "act"}, "evidence": "hardware", "conditions": CONDITIONS}
    gate = {"max_trials": TRIAL_COUNT, "success_rate": 0.9}
    spec = Spec.from_dict(document | {"explore": {"trials": 0}, "gate": gate})
    with Campaign.open(directory, spec, seed=0) as campaign:
        for trial in campaign.propose_batch(TRIAL_COUNT, "certify", accept=True):
            is_unsure = trial.id % 5 == 1
            assessments = pool[is_unsure or bool(rng.random() < 0.88)]
            assessment = replace(assessments[trial.id % len(assessments)], needs_label=is_unsure)
            campaign.record(trial.id, assessment=assessment)
        add_clip(campaign, 1, directory.parent)
    (clip,) = (directory / "recordings").iterdir()
    for trial_id in range(2, TRIAL_COUNT + 1):
        name = clip.name.replace(format_trial_name(1), format_trial_name(trial_id))
        os.link(clip, clip.with_name(name))


@contextmanager
def start_review(directory):
    """Yield the page's URL."""
    command = [*ROBOGATE, "review", directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.terminate()


def measure_opening(browser, directory):
    """Return the seconds of `status`, until the URL is printed, and from there until it is open."""
    times = [time.monotonic()]
    subprocess.run([*ROBOGATE, "status", directory], stdout=subprocess.DEVNULL, check=False)
    times.append(time.monotonic())
    with start_review(directory) as url:
        times.append(time.monotonic())
        browser.open_url(url)
        browser.wait_until(IS_OPEN_SCRIPT)
        times.append(time.monotonic())
        browser.open_url("about:blank")
    return np.diff(times)


def measure_labels(browser, directory):
    durations = []
    with start_review(directory) as url:
        browser.open_url(url)
        browser.wait_until(IS_OPEN_SCRIPT)
        for _ in range(LABEL_COUNT):
            name, start_time = browser.read_text("#trial-name"), time.monotonic()
            browser.press_key("s")
            browser.wait_until(f"document.querySelector('#trial-name').textContent != {name!r}")
            durations.append(time.monotonic() - start_time)
    return 1e3 * np.array(durations)


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, "run")
        create_campaign(directory, np.random.default_rng(0))
        with closing(Browser(directory.with_name("browser"))) as browser:
            timings = [measure_opening(browser, directory) for _ in range(START_COUNT)]
            median_ms, p99_ms = np.percentile(measure_labels(browser, directory), [50, 99])
    status_s, start_s, open_s = np.median(timings, axis=0)
    figures = [
        BenchmarkFigure(
            f"The page opens {TRIAL_COUNT:,} trials",
            f"{open_s:.2f} s",
            f"{TARGET_S:g} s",
            open_s <= TARGET_S,
        ),
        BenchmarkFigure(
            "From the command to its URL",
            f"{start_s:.2f} s ({start_s / status_s:.1f} times the baseline)",
            baseline=f"{status_s:.2f} s",
        ),
        BenchmarkFigure(
            f"A label, of {LABEL_COUNT} in a row",
            f"{median_ms:.0f} ms (99th percentile {p99_ms:.0f})",
        ),
    ]
    publish_figures("review", figures)


if __name__ == "__main__":
    main()
