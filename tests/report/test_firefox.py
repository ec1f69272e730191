"""The page in Firefox, from a file address, driven through Firefox's own Marionette protocol."""

import base64
import json
import shutil
import socket
import subprocess
import time

import polars as pl
import pytest

from respcli.report.page import build_report

#: Listen on any free port of this machine, and reach no other.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
ELEMENT, ENTER, DOWN, ESCAPE = "element-6066-11e4-a52e-4f735466cecf", "\ue007", "\ue015", "\ue00c"


class Firefox:
    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self.receive()
        self.ask("NewSession", timeouts={"implicit": 120_000})

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def ask(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments])
        self.stream.write(f"{len(message)}:{message}".encode())
        self.stream.flush()
        *_, error, result = self.receive()
        assert error is None, error
        return (result or {}).get("value")

    def find(self, selector):
        """Wait for an element."""
        return self.ask("FindElement", using="css selector", value=selector)[ELEMENT]

    def text(self, selector):
        return self.ask("GetElementText", id=self.find(selector))

    def click(self, selector):
        self.ask("ElementClick", id=self.find(selector))

    def type(self, keys):
        presses = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.ask("PerformActions", actions=[{"type": "key", "id": "keys", "actions": presses}])

    def count(self, selector):
        script = "return document.querySelectorAll(arguments[0]).length"
        return self.ask("ExecuteScript", script=script, args=[selector])


@pytest.fixture
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("there is no Firefox on PATH")
    profile = tmp_path_factory.mktemp("firefox")
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port, limit = profile / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < limit
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 180) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()


def test_a_quiz_is_drawn_searched_sorted_and_printed(firefox, quiz, tmp_path, printed):
    path = tmp_path / "a report.html"
    build_report([quiz.filter(pl.col("person") <= "s020")], by=["strategy"]).save(path)
    firefox.ask("Navigate", url=path.as_uri())
    firefox.find("body[data-ready]")
    assert firefox.count("figure") == firefox.count("figure svg.marks") == 12

    firefox.click("#items .sort")
    firefox.click("#items .sort")
    assert firefox.text("#items td") == "Q14"
    assert "Provenance" in printed(base64.b64decode(firefox.ask("Print")))[-1]

    firefox.click("#lookup")
    for typed, found in (("student 7", "s007"), ("S 01" + DOWN + DOWN, "s010")):
        firefox.type(typed + ENTER)
        assert firefox.text("#record[open][data-drawn] h2") == f"Student {found}"
        assert firefox.count("#record tbody tr") == 14
        firefox.type(ESCAPE)
        firefox.find("#record:not([open])")
    assert firefox.text("#marks-histogram .highlighted") == "Highlighted: s010"
