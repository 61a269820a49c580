"""Drives Chromium through the DevTools protocol, over a pair of pipes."""

import json
import os
import shutil
import subprocess
import time
from base64 import b64decode

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
TIMEOUT_S = 60
_KEY_CODES = {"Enter": 13, "Escape": 27}
# Chromium reads commands from descriptor 3, and writes responses to descriptor 4.
_REDIRECTING_SHELL = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh")


def build_browser_command(profile_directory):
    browser = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    assert browser, f"this test needs one of {BROWSER_NAMES} on the PATH"
    sandbox_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
    return [browser, *BROWSER_FLAGS, *sandbox_flags, f"--user-data-dir={profile_directory}"]


class Browser:
    """One tab. `errors` has its uncaught exceptions and security violations."""

    def __init__(self, profile_directory, size=(1440, 860)):
        command = [*build_browser_command(profile_directory), "--remote-debugging-pipe"]
        self._process = subprocess.Popen(
            [*_REDIRECTING_SHELL, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.errors, self.requested_urls = [], []
        self._buffer, self._request_id, self._session = b"", 0, {}
        target = self.send_command("Target.createTarget", url="about:blank")
        self._session = self.send_command("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.send_command(f"{domain}.enable")
        self.resize_viewport(*size)

    def send_command(self, method, **parameters):
        self._request_id += 1
        request = {"id": self._request_id, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive_message()).get("id") != self._request_id:
            event, details = message.get("method"), message.get("params", {})
            if event == "Network.requestWillBeSent":
                self.requested_urls.append(details["request"]["url"])
            is_violation = event == "Log.entryAdded" and details["entry"]["source"] == "security"
            if event == "Runtime.exceptionThrown" or is_violation:
                self.errors.append(details)
        assert "error" not in message, message
        return message["result"]

    def resize_viewport(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send_command("Emulation.setDeviceMetricsOverride", **metrics)

    def open_url(self, url):
        self.send_command("Page.navigate", url=url)

    def evaluate_script(self, expression):
        result = self.send_command("Runtime.evaluate", expression=expression, returnByValue=True)
        return result["result"].get("value")

    def wait_until(self, expression):
        deadline = time.monotonic() + TIMEOUT_S
        while not (value := self.evaluate_script(expression)):
            assert not self.errors, self.errors
            assert time.monotonic() < deadline, f"{expression} is false: {self.read_text('body')}"
            time.sleep(0.005)
        return value

    def read_text(self, selector):
        return self.evaluate_script(f"document.querySelector({selector!r}).innerText")

    def wait_for_text(self, selector, text):
        element = f"document.querySelector({selector!r})"
        self.wait_until(f"{element}?.checkVisibility() && {element}.innerText.includes({text!r})")

    def press_key(self, key, is_repeat=False):
        event = {"key": key, "autoRepeat": is_repeat}
        event["windowsVirtualKeyCode"] = _KEY_CODES.get(key, 0)
        text = "\r" if key == "Enter" else key if len(key) == 1 else ""
        self.send_command("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.send_command("Input.dispatchKeyEvent", type="keyUp", **event)

    def type_text(self, text):
        self.send_command("Input.insertText", text=text)

    def click_element(self, selector, x_fraction=0.5):
        box = self.evaluate_script(
            f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()"
        )
        point = {"x": box["x"] + x_fraction * box["width"], "y": box["y"] + box["height"] / 2}
        for event_type in ("mousePressed", "mouseReleased"):
            self.send_command(
                "Input.dispatchMouseEvent", type=event_type, button="left", clickCount=1, **point
            )

    def save_screenshot(self, path):
        path.write_bytes(b64decode(self.send_command("Page.captureScreenshot")["data"]))

    def close(self):
        self._process.communicate(timeout=TIMEOUT_S)  # Chromium exits when its pipe is closed.

    def _receive_message(self):
        while b"\0" not in self._buffer:
            chunk = self._process.stdout.read1(1 << 20)
            assert chunk, "Chromium has exited"
            self._buffer += chunk
        text, _, self._buffer = self._buffer.partition(b"\0")
        return json.loads(text)
