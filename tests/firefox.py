"""Drive the system's Firefox by Marionette, its own protocol. Playwright needs commands that the ESR release lacks."""

import json
import shutil
import socket
import subprocess
import time
from itertools import takewhile

import pytest

_ENTER = "\ue006"
_PATIENCE = 120


def _eventually(find):
    deadline = time.monotonic() + _PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, "Firefox took too long"
        time.sleep(0.05)
    return found


class Firefox:
    """Its profile and its downloads go into `folder`."""

    def __init__(self, folder):
        self._folder = folder
        self._program = shutil.which("firefox-esr") or shutil.which("firefox")
        if not self._program:
            pytest.skip("Firefox is not installed")

    def __enter__(self):
        (self._folder / "downloads").mkdir(parents=True)
        preferences = {
            "marionette.port": 0,
            "browser.download.folderList": 2,
            "browser.download.dir": str(self._folder / "downloads"),
        }
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()]
        (self._folder / "user.js").write_text("\n".join(lines))
        command = [self._program, "--headless", "--marionette", "--no-remote", "--profile", self._folder]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            port_file = self._folder / "MarionetteActivePort"
            port = int(_eventually(lambda: port_file.exists() and port_file.read_text()))
            self._socket = socket.create_connection(("127.0.0.1", port), _PATIENCE)
            self._stream = self._socket.makefile("rb")
            self._receive()
            self._send("NewSession")
        except BaseException:
            self._process.kill()
            raise
        return self

    def __exit__(self, *_):
        self._stream.close()
        self._socket.close()
        self._process.terminate()
        self._process.wait()

    def _receive(self):
        length = b"".join(takewhile(bytes.isdigit, iter(lambda: self._stream.read(1), b"")))
        return json.loads(self._stream.read(int(length)))

    def _send(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments])
        self._socket.sendall(f"{len(message)}:{message}".encode())
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def settle(self):
        _eventually(lambda: self.evaluate("document.body.ariaBusy") == "false")

    def open(self, address):
        self._send("Navigate", url=address)
        self.settle()

    def reload(self):
        self._send("Refresh")

    def type(self, text):
        keys = [{"type": way, "value": key} for key in text.replace("\n", _ENTER) for way in ("keyDown", "keyUp")]
        self._send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])

    def downloaded(self):
        """The one file that it has saved."""
        (file,) = _eventually(lambda: [path for path in self._folder.glob("downloads/*.csv") if path.stat().st_size])
        return file
