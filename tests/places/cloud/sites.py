"""A harness for each place: its name, the `Agent` keywords that select it, and a view of its machines."""

import contextlib

from desktop_agent.places.docker import DockerCompute
from tests.conftest import REAL_DOCKER, unavailable
from tests.places.cloud.accounts import PROVIDERS, REAL, fake_account

FAKE_CLOUDS = list(PROVIDERS)
LIVE = [f"{name}-live" for name, kind in PROVIDERS.items() if all(REAL.get(key) for key in kind.key_names)]
CLOUDS = FAKE_CLOUDS + LIVE
MACHINES = ["docker", *CLOUDS]
ALL_PLACES = ["local", *MACHINES]


class PlaceHarness:
    def __init__(self, name, kind=None, account=None, **keywords):
        self.name = name
        self.kind = kind
        self.account = account
        self.keywords = {"tools_run_on": name, **keywords}
        self.machine_ids = []  # the ids of this test's machines: an engine or a real account may hold others
        self._owners = set()  # known even of a machine whose start failed
        self._observer = kind() if kind else None

    def running(self):
        matches = self._observer.owners() if self._owners else {}
        return [name for name, owner in matches.items() if name in self.machine_ids or owner in self._owners]

    def wrap_create(self, create):
        def create_and_record(provider, spec):
            self._owners.add(spec.owner)
            self.machine_ids.append((machine := create(provider, spec)).id)
            return machine

        return create_and_record

    def delete_machines(self):
        for name in self.running():
            self._observer.delete(name)

    def close(self):
        if self._observer:
            self.delete_machines()
            self._observer.close()


@contextlib.contextmanager
def open_harness(place_name, monkeypatch):
    name, _, live = place_name.partition("-")
    with contextlib.ExitStack() as stack:
        if name == "local":
            site = PlaceHarness(name)
        elif name == "docker":
            if not REAL_DOCKER:
                unavailable("set DOCKER_HOST to an engine that has the image sandbox-test")
            monkeypatch.setenv("DOCKER_HOST", REAL_DOCKER)
            site = PlaceHarness(name, DockerCompute, image="sandbox-test")
        elif live:
            for variable, value in REAL.items():
                monkeypatch.setenv(variable, value)
            site = PlaceHarness(name, PROVIDERS[name])
        else:
            site = PlaceHarness(name, PROVIDERS[name], stack.enter_context(fake_account(name, monkeypatch)))
        if site.kind:
            monkeypatch.setattr(site.kind, "create", site.wrap_create(site.kind.create))
        yield stack.enter_context(contextlib.closing(site))
