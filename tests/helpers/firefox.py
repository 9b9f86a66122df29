"""Debian's Firefox, which Playwright cannot drive, through Marionette. It has the few methods of Playwright's page
that the tests of both browsers use."""

import json
import socket
import subprocess
import time

PATIENCE = 120  # seconds
PREFERENCES = {
    "marionette.port": 0,  # any free one
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    # Firefox's own services then reach no network. Files are not affected.
    "network.dns.disabled": True,
}


class Firefox:
    def __init__(self, program, profile):
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
        (profile / "user.js").write_text("".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.mouse = self.keyboard = self

    def connect(self, profile):
        port, deadline = profile / "MarionetteActivePort", time.monotonic() + PATIENCE
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
            time.sleep(0.1)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE) as connection:
            self.stream = connection.makefile("rwb")
        self._receive()
        self._send("NewSession", timeouts={"script": 1000 * PATIENCE})
        self._send("SetWindowRect", width=1280, height=900)

    def close(self):
        self.process.terminate()
        self.process.wait()

    def goto(self, address):
        self._send("Navigate", url=address)

    def evaluate(self, function, argument=None):
        return self._send("ExecuteScript", script=f"return ({function})(arguments[0])", args=[argument])["value"]

    def type(self, text):
        self._act("key", *({"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")))

    def move(self, x, y):
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)})

    def down(self):
        self._act("pointer", {"type": "pointerDown", "button": 0})

    def up(self):
        self._act("pointer", {"type": "pointerUp", "button": 0})

    def _act(self, device, *actions):
        self._send("PerformActions", actions=[{"type": device, "id": device, "actions": actions}])

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1).strip(b":"), b""))
        return json.loads(self.stream.read(int(length)))
