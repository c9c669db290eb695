"""Each cloud's provider, and the fake that it is tested against."""

import contextlib
import functools
import importlib
import os
import subprocess
import time

import pytest

from desktop_agent.places.cloud.daytona import DaytonaCompute
from desktop_agent.places.cloud.e2b import E2BCompute
from desktop_agent.places.cloud.flyio import FlyCompute
from desktop_agent.places.cloud.modal import ModalCompute
from desktop_agent.places.cloud.novita import NovitaCompute
from tests.conftest import unavailable

PROVIDERS = {
    provider.name: provider for provider in (E2BCompute, NovitaCompute, ModalCompute, DaytonaCompute, FlyCompute)
}
FAKES = {
    "e2b": "fake_e2b.FakeE2B",
    "novita": "fake_e2b.FakeNovita",
    "modal": "fake_modal.FakeModal",
    "daytona": "fake_daytona.FakeDaytona",
    "flyio": "fake_fly.FakeFly",
}
PREFIXES = ("E2B_", "NOVITA_", "MODAL_", "DAYTONA_", "FLY_")
REAL = {name: value for name, value in os.environ.items() if name.startswith(PREFIXES)}


@functools.cache
def can_start_machines():
    line = "bwrap --unshare-all --uid 0 --ro-bind / / --proc /proc nsenter --version"
    return subprocess.run(line, shell=True, capture_output=True).returncode == 0


@contextlib.contextmanager
def fake_account(name, monkeypatch):
    """Replace the cloud `name` by a local fake account, and unset the real keys."""
    if not can_start_machines():
        unavailable("the fake clouds need bubblewrap and nsenter")
    for variable in REAL:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    module, _, kind = FAKES[name].partition(".")
    with contextlib.closing(getattr(importlib.import_module(f"tests.places.cloud.{module}"), kind)()) as account:
        account.install(monkeypatch)
        yield account


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("the condition was not met before the timeout")
