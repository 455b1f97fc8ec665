"""Drives headless Chromium through its DevTools pipe."""

import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
from typing import Any

from browser import FINDERS, PATIENCE, Browser

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "PageUp": 33, "PageDown": 34,
             "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}


class Chromium(Browser):
    def __init__(self) -> None:
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        their_input, self._commands = os.pipe()
        self._replies, their_output = os.pipe()

        def give_pipes() -> None:  # Chromium reads descriptor 3 and writes 4
            moved = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5)
                     for end in (their_input, their_output)]
            os.dup2(moved[0], 3)
            os.dup2(moved[1], 4)

        self._process = subprocess.Popen(
            [str(CHROMIUM), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--disable-smooth-scrolling", "--hide-scrollbars",
             *(["--no-sandbox"] if os.geteuid() == 0 else []),
             f"--user-data-dir={self._profile.name}", "--remote-debugging-pipe", "about:blank"],
            preexec_fn=give_pipes, close_fds=False, stderr=subprocess.DEVNULL)
        os.close(their_input)
        os.close(their_output)
        self._unread = b""
        self._last_id = 0
        self._events: list[str] = []
        self._errors: list[str] = []
        self._session: dict[str, str] = {}
        tab = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **tab)
        self.send("Page.enable")
        self.send("Runtime.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        os.close(self._commands)  # which makes Chromium end
        self._process.wait(PATIENCE)
        os.close(self._replies)
        self._profile.cleanup()

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            if not select.select([self._replies], [], [], PATIENCE)[0]:
                raise TimeoutError("Chromium does not answer")
            more = os.read(self._replies, 1 << 20)
            if not more:
                raise EOFError("Chromium has ended")
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        self._events.append(message.get("method", ""))
        if message.get("method") == "Runtime.exceptionThrown":
            self._errors.append(json.dumps(message["params"]["exceptionDetails"]))
        return message

    def send(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        errors, self._errors = self._errors, []
        if errors or "error" in reply:
            raise RuntimeError(f"{method}: {errors or reply['error']}")
        return reply["result"]

    def evaluate(self, expression: str) -> Any:
        result = self.send("Runtime.evaluate", expression=f"{{{FINDERS} {expression}}}",
                           returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in result:
            raise RuntimeError(f"{expression}: {result['result'].get('description')}")
        return result["result"].get("value")

    def _navigate(self, method: str, **params: Any) -> None:
        self._events.clear()
        self.send(method, **params)
        while not {"Page.frameStoppedLoading", "Page.navigatedWithinDocument"} & {*self._events}:
            self._receive()
        self.wait_for_paint()

    def set_screen(self, width: int, height: int, scheme: str = "light") -> None:
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, address: str) -> None:
        self._navigate("Page.navigate", url=address)

    def reload(self) -> None:
        self._navigate("Page.reload")

    def back(self) -> None:
        history = self.send("Page.getNavigationHistory")
        self._navigate("Page.navigateToHistoryEntry",
                       entryId=history["entries"][history["currentIndex"] - 1]["id"])

    def key_down(self, key: str, repeats: bool) -> None:
        text = "\r" if key == "Enter" else key if len(key) == 1 else ""
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, text=text,
                  windowsVirtualKeyCode=KEY_CODES.get(key, 0), autoRepeat=repeats)

    def key_up(self, key: str) -> None:
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key,
                  windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def click_at(self, x: float, y: float, times: int) -> None:
        for count in range(1, times + 1):
            for kind in ("mousePressed", "mouseReleased"):
                self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left",
                          clickCount=count)

    def screenshot(self) -> bytes:
        picture = self.send("Page.captureScreenshot", captureBeyondViewport=True)
        return base64.b64decode(picture["data"])
