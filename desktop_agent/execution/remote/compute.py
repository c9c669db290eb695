"""Run jobs on a provider's machines, with the same drafts, limits and cancellation as local execution."""

import asyncio
import contextlib
import logging
import shlex
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from desktop_agent.config import network
from desktop_agent.core import formatting
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.core.events import Emit, StatusEvent
from desktop_agent.core.hashing import compute_digest
from desktop_agent.execution.backend import (
    Backend,
    ConsentPrompt,
    Isolation,
    Job,
    Runner,
    Traffic,
    describe_limits,
    retry_until_complete,
)
from desktop_agent.execution.change_import import apply_delta
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.guest.remote import OWN, ROOT
from desktop_agent.execution.local.packages import INSTALL_TIMEOUT_SECONDS
from desktop_agent.execution.local.sandbox_probe import create_scratch_directory
from desktop_agent.execution.process import ProcessResult
from desktop_agent.execution.proxy import Proxy
from desktop_agent.execution.remote.machine_pool import MachinePool
from desktop_agent.execution.remote.supervisor_client import (
    TRANSFER_ALLOWANCE_SECONDS,
    SupervisorClient,
    encode_limits,
    translate_report_errors,
)
from desktop_agent.execution.remote.sync import RemoteMirror
from desktop_agent.execution.selection import Selection
from desktop_agent.places.provider import ComputeError, Machine, Provider, Reach, Spec, UnavailableError
from desktop_agent.workspace.disk import remove_tree
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

log = logging.getLogger(__name__)
_IDLE_SECONDS = 600
_EXPIRED_REMARK = "(The sandbox had expired. This is a new one: only the folder's files are still there.)"
_APT_INSTALL = "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends"
_INSTALL_COMMANDS = {
    "apt": _APT_INSTALL,
    "pip": "PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore python3 -m pip install --no-cache-dir --",
    # The link lets `import` find them too, which ignores NODE_PATH.
    "npm": (
        f"command -v npm || {{ {_APT_INSTALL} nodejs npm; }}; ln -s {OWN}/node_modules /; npm install --prefix {OWN} --"
    ),
}


class RemoteBackend(Backend):
    """Agents that share this backend and request the same `Spec` share one machine, one job at a time."""

    is_here = False

    def __init__(self, provider: Provider, traffic: Traffic) -> None:
        self.name = provider.name
        self.provider = provider
        self._traffic = traffic
        self._pool = MachinePool(provider)
        self._lock = threading.Lock()
        self._machines: dict[Spec, tuple[SupervisorClient, RemoteMirror]] = {}

    def check(self, environment: Environment, *, can_ask: bool) -> None:
        self.provider.check(self._build_spec(environment))

    def terms(self, jail: PathPolicy, environment: Environment) -> Isolation:
        return Isolation(self.provider.label, self._get_network_policy(environment))

    def describe(self, jail: PathPolicy, environment: Environment) -> list[str]:
        provider = self.provider
        location = "away from this computer" if provider.is_remote else "on this computer"
        network = self.terms(jail, environment).network
        lines = [f"on {provider.label}, {location}, on a copy of the folder, with {network} and no keys"]
        if environment.image:
            lines.append(f"Image: {environment.image}")
        return lines + describe_limits(environment, self.get_unenforced_limits(environment))

    def get_unenforced_limits(self, environment: Environment) -> list[str]:
        skipped = []
        if not self.provider.caps_processes:
            skipped.append("processes")
        if environment.network_policy != self._get_network_policy(environment):
            skipped.append("network")
        return skipped

    def questions(self, draft: Draft, environment: Environment) -> list[ConsentPrompt]:
        label = self.provider.label
        prompts = []
        if self.provider.is_remote:
            _require_online(label)
            roots = [str(draft.root), *(folder.path for folder in draft.path_policy.mounts.values())]
            text = f"Send a copy of your files to {label}, so that commands can run there?"
            prompts.append(
                ConsentPrompt(
                    compute_digest([roots, environment.gpu]), text, partial(_describe_upload, draft, roots, environment)
                )
            )
        # Packages from the file are installed with network access and the caller's variables.
        needs_consent = environment.packages_from_file and (environment.is_restricted or environment.keyword_env)
        if environment.setup or needs_consent:
            lines = "\n".join([environment.format_install_commands(), *environment.setup]).strip()
            text = f"{environment.file} sets up {label} with these commands. Run them there, with the internet?"
            prompts.append(ConsentPrompt(compute_digest(lines), text, partial(str, lines), environment.is_restricted))
        return prompts

    def open(self, draft: Draft, emit: Emit) -> Runner:
        return _RemoteRunner(self, draft, emit)

    def close(self) -> None:
        self._machines.clear()
        self._pool.close()

    @contextlib.contextmanager
    def acquire_machine(
        self, environment: Environment, seconds: float, starter: _StartupMonitor
    ) -> Iterator[tuple[SupervisorClient, RemoteMirror]]:
        """Lock and yield a machine. An exception deletes it, as its state is then unknown."""
        while not self._lock.acquire(timeout=0.05):
            starter.check()
        try:
            spec = self._build_spec(environment)
            supervisor, mirror = self._get_or_start_machine(
                spec, environment, int(seconds) + TRANSFER_ALLOWANCE_SECONDS + _IDLE_SECONDS, starter
            )
            try:
                yield supervisor, mirror
            except BaseException:
                self._delete_machine(spec)
                raise
        finally:
            self._lock.release()

    def _get_or_start_machine(
        self, spec: Spec, environment: Environment, lifetime: int, monitor: _StartupMonitor
    ) -> tuple[SupervisorClient, RemoteMirror]:
        if spec in self._machines:
            try:
                self._machines[spec][0].machine.renew(lifetime)
                return self._machines[spec]
            except ComputeError:
                self._delete_machine(spec)
                monitor.replaced_expired_machine = True
        monitor.progress(f"Starting {self.provider.label}")
        provision = partial(monitor.provision, environment) if spec.recipe else None
        if provision:
            lifetime += INSTALL_TIMEOUT_SECONDS
        machine = None
        try:
            machine = self._pool.create(
                replace(spec, lifetime=lifetime, provision=provision, progress=monitor.progress, open_proxy=Proxy)
            )
            monitor.check()
            self._machines[spec] = SupervisorClient(machine), RemoteMirror(self._traffic)
        except BaseException as error:
            if machine:
                self._pool.delete(machine.id)
            if isinstance(error, ComputeError | SetupError):
                raise UnavailableError(str(error)) from error
            raise
        for cap in self.get_unenforced_limits(environment):
            log.warning("The cap on %s is not enforced on %s.", cap, self.provider.label)
        return self._machines[spec]

    def _delete_machine(self, spec: Spec) -> None:
        if entry := self._machines.pop(spec, None):
            self._pool.delete(entry[0].machine.id)

    def _get_network_policy(self, environment: Environment) -> Reach:
        is_enforced = environment.is_restricted or self.provider.can_block_network
        return environment.network_policy if is_enforced else "unrestricted"

    def _build_spec(self, environment: Environment) -> Spec:
        return Spec(
            self._pool.owner,
            self._get_network_policy(environment),
            image=environment.image,
            cpu=environment.cpu,
            memory_mb=environment.memory_mb,
            gpu=environment.gpu,
            max_memory_mb=environment.limits.memory_mb or None,
            max_processes=environment.limits.max_processes or None,
            recipe=environment.provisioning_digest,
        )


class _StartupMonitor:
    """Reports the progress of a machine's start-up, and checks for cancellation."""

    def __init__(self, draft: Draft, emit: Emit) -> None:
        self.check = draft.raise_if_cancelled
        self._cancel_event = draft.cancel_event
        self._emit = emit
        self.replaced_expired_machine = False

    def progress(self, text: str) -> None:
        self.check()
        self._emit(StatusEvent(text))

    def provision(self, environment: Environment, machine: Machine) -> None:
        _require_online("Installing packages")
        packages = environment.all_packages
        steps = [
            (f"Installing {', '.join(packages[name])}", f"{line} {shlex.join(packages[name])}")
            for name, line in _INSTALL_COMMANDS.items()
            if name in packages
        ]
        supervisor = SupervisorClient(machine)
        deadline = time.monotonic() + INSTALL_TIMEOUT_SECONDS
        for title, line in [
            *steps,
            *((f"Running {formatting.escape_to_one_line(line)}", line) for line in environment.setup),
        ]:
            self.progress(title)
            job = {"env": environment.env, "seconds": int(deadline - time.monotonic()), "folder": "/tmp"}
            outcome, _ = supervisor.run(supervisor.build_command_job(line) | job, self._cancel_event, lambda text: None)
            self.check()
            if not outcome.ok:
                raise ComputeError(f"{title} failed. {outcome.describe_failure()}")


class _RemoteRunner(Runner):
    def __init__(self, remote: RemoteBackend, draft: Draft, emit: Emit) -> None:
        self._remote = remote
        self._draft = draft
        self._emit = emit
        self._selection = Selection()

    async def run(self, job: Job, environment: Environment) -> ProcessResult:
        return await retry_until_complete(
            lambda: await_shielded(asyncio.to_thread(self._run_once, job, environment), self._draft.cancel_event.set)
        )

    def close(self) -> None:
        """The machine is kept for the next task."""

    def _run_once(self, job: Job, environment: Environment) -> tuple[ProcessResult, bool]:
        draft = self._draft
        selection = self._selection
        label = self._remote.provider.label
        draft.untracked_read_time_ns = draft.untracked_read_time_ns or time.time_ns()
        selection.select_all(draft, job.text)
        monitor = _StartupMonitor(draft, self._emit)
        staging = create_scratch_directory()
        text = job.rewrite_paths(draft.path_policy, ROOT)
        max_bytes = environment.limits.disk_write_mb << 20
        should_retry = False
        refusal = None
        try:
            with self._remote.acquire_machine(environment, job.timeout_seconds, monitor) as (supervisor, mirror):
                request = (
                    supervisor.build_snippet_job(text, job.names) if job.is_code else supervisor.build_command_job(text)
                )
                request |= encode_limits(environment.limits) | {
                    "env": environment.env,
                    "seconds": job.timeout_seconds,
                    "keep": job.max_output_chars,
                }
                request["stand_ins"] = bool(selection.placeholder_paths)
                outcome, reader = supervisor.run(
                    request, draft.cancel_event, self._emit_output, partial(mirror.send, draft, selection)
                )
                with translate_report_errors():
                    report = mirror.receive(draft, reader, staging, max_bytes)
                should_import = not outcome.termination_reason and not draft.cancel_event.is_set()
                if (
                    should_import
                    and not report.refusal
                    and selection.require_accessed_placeholders(report.delta, outcome.stdout + outcome.stderr)
                ):
                    should_retry = self._remote.terms(draft.path_policy, environment).is_contained
                try:
                    if should_import := should_import and not should_retry:
                        apply_delta(draft, report.delta, max_bytes, report.refusal)
                except ToolError as error:
                    should_import = False
                    refusal = error
                mirror.record_report(draft, report, is_imported=should_import)
        except UnavailableError:
            raise
        except ComputeError as error:
            raise ComputeError(
                f"The sandbox on {label} died or expired during the command, and none of its changes were kept. {error}"
            ) from error
        finally:
            remove_tree(staging)
        if refusal:
            raise refusal
        outcome = outcome.with_note(selection.describe_placeholders(report.delta))
        if monitor.replaced_expired_machine:
            outcome = outcome.with_note(_EXPIRED_REMARK)
        return outcome, should_retry

    def _emit_output(self, text: str) -> None:
        self._emit(StatusEvent(text, "output"))


def _require_online(what: str) -> None:
    try:
        network.require_online(what)
    except SetupError as error:
        raise UnavailableError(str(error)) from error


def _describe_upload(draft: Draft, roots: list[str], environment: Environment) -> str:
    """List the directories to upload, with their file count and size."""
    selection = Selection()
    selection.select_all(draft, "")
    files = {path: node.size for path, node in selection.nodes.items() if node.kind == "file"}
    deferred_bytes = sum(files.pop(path) for path in selection.placeholder_paths)
    lines = [*roots, f"{formatting.format_count(len(files), 'file')}, {formatting.format_size(sum(files.values()))}"]
    if deferred_bytes:
        deferred_files = formatting.format_count(len(selection.placeholder_paths), "large file")
        lines.append(f"Sent only if a command needs them: {deferred_files}, {formatting.format_size(deferred_bytes)}")
    if environment.gpu:
        lines.append(f"With a GPU ({environment.gpu}), which costs more")
    return "\n".join(lines)
