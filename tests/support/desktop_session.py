"""A private X server and session bus, with real desktop services on them."""

import contextlib
import os
import shutil
import subprocess
import time

from tests.conftest import unavailable

# No service folders, so that only what a test starts is on the bus.
_BUS = """<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
<allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/></policy></busconfig>"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class DesktopSession(contextlib.ExitStack):
    def __init__(self, home):
        super().__init__()
        self.home = home
        (home / "run").mkdir(mode=0o700, parents=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home / "run"),
            "LANG": "C.UTF-8",
        }

    def start(self, *line, **options):
        if not shutil.which(line[0]):
            unavailable(f"install {line[0]}")
        process = self.enter_context(
            subprocess.Popen(line, env=self.env, stderr=subprocess.DEVNULL, text=True, **options)
        )
        self.callback(process.terminate)
        return process

    def output(self, *line):
        return subprocess.run(line, env=self.env, capture_output=True, text=True, timeout=60).stdout

    def start_bus(self):
        (self.home / "bus.conf").write_text(_BUS)
        bus = self.start(
            "dbus-daemon", f"--config-file={self.home}/bus.conf", "--print-address", stdout=subprocess.PIPE
        )
        self.env["DBUS_SESSION_BUS_ADDRESS"] = bus.stdout.readline().strip()

    def start_display(self):
        server = self.start("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", stdout=subprocess.PIPE)
        self.env["DISPLAY"] = f":{server.stdout.readline().strip()}"

    def send(self, service, path, method, *args):
        return self.output("dbus-send", "--session", "--print-reply", f"--dest={service}", path, method, *args)

    def wait_for(self, service):
        wait_until(lambda: service in self.send("org.freedesktop.DBus", "/", "org.freedesktop.DBus.ListNames"))
