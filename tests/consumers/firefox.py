"""Drives headless Firefox through WebDriver BiDi."""

import base64
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from browser import FINDERS, PATIENCE, Browser

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")

KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c",
        "PageUp": "\ue00e", "PageDown": "\ue00f", "End": "\ue010", "Home": "\ue011",
        "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}

PREFERENCES = {
    # It looks up no host, and starts none of the services that would want to.
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False, "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False, "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False, "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False, "dom.push.connection.enabled": False,
    "datareporting.healthreport.uploadEnabled": False, "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False, "browser.newtabpage.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # These save time.
    "general.smoothScroll": False, "ui.prefersReducedMotion": 1, "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False, "dom.ipc.keepProcessesAlive.file": 1,
    "ui.useOverlayScrollbars": 1, "browser.chrome.site_icons": False,
}


class WebSocket:
    """As much of a client as text messages need."""

    def __init__(self, port: int, path: str) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._input = self._socket.makefile("rb")
        self._socket.sendall(
            f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n".encode())
        while self._input.readline().strip():
            pass

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def send(self, text: str) -> None:
        data = text.encode()
        size = bytes([0x80 | len(data)]) if len(data) < 126 else struct.pack("!BH", 0xfe, len(data))
        # A client has to mask what it sends, and Firefox refuses a mask of zeros.
        self._socket.sendall(b"\x81" + size + b"\1" * 4 + bytes(byte ^ 1 for byte in data))

    def receive(self) -> bytes:
        flags, size = self._input.read(2)
        if size >= 126:
            size = int.from_bytes(self._input.read(2 if size == 126 else 8), "big")
        data = self._input.read(size)
        return data if flags & 0x80 else data + self.receive()


def plain(remote: dict[str, Any]) -> Any:
    """A value without the types that BiDi wraps each part in."""
    if remote["type"] == "array":
        return list(map(plain, remote["value"]))
    if remote["type"] == "object":
        return {key: plain(value) for key, value in remote["value"]}
    return remote.get("value")


class Firefox(Browser):
    def __init__(self) -> None:
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        Path(self._profile.name, "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self._process = subprocess.Popen(
            [str(FIREFOX), "--headless", "--no-remote", "--profile", self._profile.name,
             "--remote-debugging-port", "0", "about:blank"],
            env={**os.environ, "HOME": self._profile.name, "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        try:
            self._connect()
        except BaseException:
            self._end()
            raise

    def _connect(self) -> None:
        assert self._process.stderr
        with self._process.stderr as messages:
            port = next(int(found[1]) for line in messages
                        if (found := re.search(r"BiDi listening on ws://.*:(\d+)", line)))
        self._socket = WebSocket(port, "/session")
        self._last_id = 0
        self._errors: list[str] = []
        self._screen = (0, 0)
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self._tab = self.send("browsingContext.create", type="tab")

    def _end(self) -> None:
        self._process.terminate()
        self._process.wait(PATIENCE)
        self._profile.cleanup()

    def close(self) -> None:
        self._socket.close()
        self._end()

    def send(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        self._socket.send(json.dumps({"id": self._last_id, "method": method, "params": params}))
        while (reply := json.loads(self._socket.receive())).get("id") != self._last_id:
            if reply.get("params", {}).get("type") == "javascript":
                self._errors.append(reply["params"]["text"])
        errors, self._errors = self._errors, []
        if errors or "error" in reply:
            raise RuntimeError(f"{method}: {errors or reply['message']}")
        return reply["result"]

    def _send_to_tab(self, method: str, **params: Any) -> Any:
        return self.send(method, context=self._tab["context"], **params)

    def evaluate(self, expression: str) -> Any:
        outcome = self.send("script.evaluate", expression=f"{{{FINDERS} {expression}}}",
                            awaitPromise=True, target={"context": self._tab["context"]})
        if outcome["type"] == "exception":
            raise RuntimeError(f"{expression}: {outcome['exceptionDetails']['text']}")
        return plain(outcome["result"])

    def set_screen(self, width: int, height: int, scheme: str = "light") -> None:
        if scheme != "light":
            raise unittest.SkipTest("Firefox cannot change its colour scheme from outside")
        if self._screen != (width, height):
            self._send_to_tab("browsingContext.setViewport",
                              viewport={"width": width, "height": height})
        self._screen = (width, height)

    def open(self, address: str) -> None:
        self._send_to_tab("browsingContext.navigate", url=address, wait="complete")
        self.wait_for_paint()

    def reload(self) -> None:
        self._send_to_tab("browsingContext.reload", wait="complete")
        self.wait_for_paint()

    def back(self) -> None:
        left = self.evaluate("location.href")
        self._send_to_tab("browsingContext.traverseHistory", delta=-1)
        while not self.evaluate(f"location.href !== {json.dumps(left)} && "
                                "document.readyState === 'complete'"):
            self.wait_for_paint()
        self.wait_for_paint()

    def _act(self, kind: str, *actions: dict[str, Any]) -> None:
        self._send_to_tab("input.performActions",
                          actions=[{"type": kind, "id": kind, "actions": actions}])

    def key_down(self, key: str, repeats: bool) -> None:
        self._act("key", {"type": "keyDown", "value": KEYS.get(key, key)})  # it sees the repeat

    def key_up(self, key: str) -> None:
        self._act("key", {"type": "keyUp", "value": KEYS.get(key, key)})

    def press(self, *keys: str) -> None:
        self._act("key", *({"type": kind, "value": KEYS.get(key, key)}
                           for key in keys for kind in ("keyDown", "keyUp")))

    def click_at(self, x: float, y: float, times: int) -> None:
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)},
                  *[{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}] * times)

    def screenshot(self) -> bytes:
        picture = self._send_to_tab("browsingContext.captureScreenshot", origin="document")
        return base64.b64decode(picture["data"])
