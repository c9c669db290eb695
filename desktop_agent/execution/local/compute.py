"""The places `local` and `host`: running commands and snippets on a view of the draft, on this computer."""

import asyncio
import contextlib
import json
import logging
import os
import shlex
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.config import login_shell
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.errors import ToolError
from desktop_agent.core.events import Emit, StatusEvent
from desktop_agent.core.hashing import compute_digest
from desktop_agent.execution import process
from desktop_agent.execution.backend import (
    SHELL_WRAPPER,
    Backend,
    ConsentPrompt,
    Isolation,
    Job,
    Runner,
    describe_limits,
    retry_until_complete,
)
from desktop_agent.execution.change_import import apply_delta
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.local import packages, sandbox_probe
from desktop_agent.execution.local.mirror import Mirror
from desktop_agent.execution.local.sandboxes import GUEST_DIRECTORY, NONE, SANDBOXES, Sandbox, SandboxSpec
from desktop_agent.execution.local.unconfined import parse_command
from desktop_agent.execution.process import ProcessResult
from desktop_agent.execution.session import open_empty_draft
from desktop_agent.places.provider import UnavailableError
from desktop_agent.workspace.disk import remove_tree
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.path_policy import PathPolicy

if TYPE_CHECKING:
    from desktop_agent.execution.proxy import Proxy

log = logging.getLogger(__name__)
_MAX_RESULT_BYTES = 10_000_000
_REMEDY = {
    "linux": "Install bubblewrap, or use Linux 5.13 or later with Landlock enabled.",
    "darwin": "Start the app outside any other sandbox.",
}.get(sys.platform)
# Variables take effect only inside the sandbox: outside it, one such as LD_PRELOAD would run the workspace's code.
_EXPORT_PREFIX = ["/bin/sh", "-c", 'eval "$DESKTOP_AGENT_EXPORTS"; unset DESKTOP_AGENT_EXPORTS; exec "$@"', "sh"]


class _ScratchDirectory:
    """A private directory that is deleted by `remove`, on garbage collection or at exit."""

    def __init__(self, workspace: Path | None = None) -> None:
        self.path = sandbox_probe.create_scratch_directory(workspace)
        self.remove = weakref.finalize(self, remove_tree, self.path)


class LocalCompute(Backend):
    """This computer, in the operating system's sandbox unless `sandboxed` is False."""

    is_here = True

    def __init__(self, sandboxed: bool = True) -> None:  # noqa: FBT001, FBT002
        self.name = "local" if sandboxed else "host"
        self.completed_setups: set[str] = set()  # the digests of the `setup` lists that have run
        self._sandbox_cache: dict[tuple[Path, bool], tuple[Sandbox, str]] = {}
        self._home: _ScratchDirectory | None = None
        self._cached_views: list[tuple[SandboxSpec, _ScratchDirectory]] = []  # the previous task's mirror, if any

    def get_sandbox(self, jail: PathPolicy) -> Sandbox:
        return self._detect_sandbox(jail)[0]

    def get_home_directory(self) -> Path:
        """Return the directory in which commands keep files between tasks."""
        self._home = self._home or _ScratchDirectory()
        return self._home.path

    @contextlib.contextmanager
    def open_view(self, draft: Draft) -> Iterator[SandboxSpec]:
        """Provide a view for one task. A sandboxed mirror is slow to create, so it is cached for the next task."""
        sandbox = self.get_sandbox(draft.path_policy)
        try:
            spec, scratch = self._cached_views.pop()
        except IndexError:
            spec = None
        roots = draft.path_policy.root, draft.path_policy.mounts
        if spec and isinstance(spec.view, Mirror) and (spec.path_policy.root, spec.path_policy.mounts) == roots:
            spec.view.attach_draft(draft)
            spec = replace(spec, path_policy=draft.path_policy)
        else:
            scratch = _ScratchDirectory(draft.root)
            spec = sandbox_probe.create_spec(sandbox, draft, scratch.path, self.get_home_directory())
        try:
            yield spec
        finally:
            if sandbox.confined and not sandbox.overlay and self._home:
                self._cached_views = [(spec, scratch)]
            else:
                scratch.remove()

    def check(self, environment: Environment, can_ask: bool) -> None:  # noqa: FBT001
        if environment.packages and not (environment.host_packages_ok or can_ask):
            source = f" that {environment.file} lists" if environment.packages_from_file else ""
            raise ValueError(
                f"The packages{source} would be installed on this computer. "
                'Allow it with host_packages_ok=True, or use tools_run_on="docker".'
            )
        if environment.is_restricted and not can_ask:
            with open_empty_draft() as draft:
                self._require_network_rule(self.get_sandbox(draft.path_policy), environment, ValueError)

    def terms(self, jail: PathPolicy, environment: Environment) -> Isolation:
        sandbox, cause = self._detect_sandbox(jail)
        self._require_network_rule(sandbox, environment, UnavailableError)
        if sandbox.confined:
            return Isolation(sandbox.label, environment.network_policy)
        cause = (
            f"No sandbox can start ({cause}). {_REMEDY}" if SANDBOXES else "This system has no sandbox for commands."
        )
        notice = f"{cause} File tools still work, and each command needs your yes."
        return Isolation(None, "unrestricted", "" if self.name == "host" else notice)

    def describe(self, jail: PathPolicy, environment: Environment) -> list[str]:
        terms = self.terms(jail, environment)
        confined = f"in a sandbox ({terms.sandbox}), with {terms.network}, and no keys or home folder"
        lines = [f"on this computer, {confined if terms.sandbox else 'with no sandbox, on a copy of the folder'}"]
        lines += filter(None, [self.get_sandbox(jail).caveat, terms.notice])
        unused: dict[str, object] = {"image": environment.image, "apt packages": environment.packages.get("apt")}
        unused |= {"cpu": environment.cpu, "gpu": environment.gpu}
        if names := [name for name, value in unused.items() if value]:
            lines.append(f"Not used on this computer: {', '.join(names)}")
        return lines + describe_limits(environment, _list_unenforced_limits(environment, self.get_sandbox(jail)))

    def questions(self, draft: Draft, environment: Environment) -> list[ConsentPrompt]:
        prompts = {}
        if environment.packages and not environment.host_packages_ok:
            prompts["Download these packages and install them privately, for this folder?"] = (
                environment.format_install_commands()
            )
        elif environment.packages_from_file and environment.is_restricted:
            prompts[f"{environment.file} lists these packages. Download them?"] = environment.format_install_commands()
        if environment.setup:
            question = f"{environment.file} has set-up commands. Run them on this computer, with the internet?"
            prompts[question] = "\n".join(environment.setup)
        if environment.file_env and not self.get_sandbox(draft.path_policy).confined:
            question = f"{environment.file} sets variables, which can change what any program does. Use them?"
            prompts[question] = "\n".join(f"{name}={value}" for name, value in environment.file_env.items())
        return [
            ConsentPrompt(compute_digest([text, details]), text, partial(str, details), is_required=True)
            for text, details in prompts.items()
        ]

    def open(self, draft: Draft, emit: Emit) -> Runner:
        return _LocalRunner(self, draft, emit)

    def close(self) -> None:
        for scratch in filter(None, [self._home, *(scratch for _, scratch in self._cached_views)]):
            scratch.remove()
        self._home = None
        self._cached_views = []
        self.completed_setups = set()

    def _detect_sandbox(self, jail: PathPolicy) -> tuple[Sandbox, str]:
        key = jail.root, bool(jail.mounts)
        if key not in self._sandbox_cache:
            login_shell.get_path()  # This may take seconds, so its result is cached here, off the event loop.
            self._sandbox_cache[key] = (NONE, "") if self.name == "host" else sandbox_probe.detect_sandbox(jail)
        return self._sandbox_cache[key]

    def _require_network_rule(self, sandbox: Sandbox, environment: Environment, error: type[Exception]) -> None:
        if isinstance(environment.network_policy, tuple) and not sandbox.has_user_namespace:
            raise error(
                f"With {sandbox.label}, {self.name} cannot keep commands to a list of hosts. "
                'That needs bubblewrap or Docker. Use one of those, or network="web".'
            )
        if environment.is_restricted and not sandbox.confined:
            raise error(f'With no sandbox, {self.name} cannot turn off the network. Use Docker, or network="web".')


host = partial(LocalCompute, sandboxed=False)


class _LocalRunner(Runner):
    def __init__(self, compute: LocalCompute, draft: Draft, emit: Emit) -> None:
        self._compute = compute
        self._draft = draft
        self._emit = emit
        self._spec: SandboxSpec | None = None
        self._cleanup = contextlib.ExitStack()
        self._proxy: Proxy | None = None

    @property
    def _sandbox(self) -> Sandbox:
        return self._compute.get_sandbox(self._draft.path_policy)

    async def run(self, job: Job, environment: Environment) -> ProcessResult:
        packages_directory = await packages.install_packages(self._draft.root, environment, self._emit)
        if (
            environment.setup
            and (setup_digest := compute_digest(environment.setup)) not in self._compute.completed_setups
        ):
            await self._run_setup(environment, packages_directory)
            self._compute.completed_setups.add(setup_digest)
        return await self._run(job, environment, packages_directory)

    def close(self) -> None:
        self._cleanup.close()
        self._spec = None
        self._proxy = None

    async def _run_setup(self, environment: Environment, packages_directory: str) -> None:
        """Run the setup commands with the network, and therefore without the user's files."""
        self._emit(StatusEvent("Setting up"))
        online = replace(environment, network="unrestricted", isolated=False)
        with open_empty_draft() as draft, contextlib.closing(_LocalRunner(self._compute, draft, self._emit)) as runner:
            for command in environment.setup:
                outcome = await runner._run(Job(command, packages.INSTALL_TIMEOUT_SECONDS), online, packages_directory)
                if not outcome.ok:
                    raise UnavailableError(f"The set-up command {command!r} failed. {outcome.describe_failure()}")

    async def _run(self, job: Job, environment: Environment, packages_directory: str) -> ProcessResult:
        spec = await await_shielded(asyncio.to_thread(self._get_spec, environment))
        spec = replace(spec, packages=packages_directory)
        sandbox = self._sandbox
        text = (
            job.text
            if sandbox.has_user_namespace
            else job.rewrite_paths(spec.path_policy, spec.view.writable.as_posix())
        )
        if not job.is_code:
            shell = shutil.which("bash", path=os.defpath) or "/bin/sh"
            argv = [shell, "-c", SHELL_WRAPPER, "sh", text] if sandbox.confined else parse_command(text)
            return await retry_until_complete(partial(self._run_once, spec, argv, job, environment))
        with tempfile.TemporaryDirectory(dir=spec.home, ignore_cleanup_errors=True) as job_directory:
            snippet = json.dumps({"code": text, "names": job.names, "overlay": sandbox.overlay})
            await asyncio.to_thread(Path(job_directory, "job.json").write_text, snippet, "utf-8")
            argv = [sys.executable, str(GUEST_DIRECTORY / "snippet.py"), job_directory]
            outcome = await retry_until_complete(partial(self._run_once, spec, argv, job, environment))
            return await asyncio.to_thread(_attach_result, outcome, Path(job_directory, "result.json"))

    def _get_spec(self, environment: Environment) -> SandboxSpec:
        if self._spec is None:
            self._spec = self._cleanup.enter_context(self._compute.open_view(self._draft))
            self._draft.note_untracked_read()
            for limit_name in _list_unenforced_limits(environment, self._sandbox):
                log.warning("The cap on %s is not enforced on this system.", limit_name)
        if isinstance(environment.network_policy, tuple) and not self._proxy:
            from desktop_agent.execution.proxy import Proxy

            self._proxy = self._cleanup.enter_context(contextlib.closing(Proxy(environment.network_policy)))
        proxy = self._proxy.path if self._proxy else ""
        return replace(
            self._spec,
            home=self._compute.get_home_directory(),
            proxy=proxy,
            online=environment.network_policy == "unrestricted",
        )

    async def _run_once(
        self, spec: SandboxSpec, argv: list[str], job: Job, environment: Environment
    ) -> tuple[ProcessResult, bool]:
        sandbox = self._sandbox
        limits = environment.limits
        view = spec.view
        cancel = self._draft.cancel_event.set
        env = sandbox_probe.build_environment(spec, sandbox)
        prefix = sandbox.wrap(spec)
        if spec.proxy:
            prefix += [sys.executable, "-I", "-S", str(GUEST_DIRECTORY / "remote" / "relay.py"), spec.proxy]
        prefix += process.build_limit_prefix(limits, has_user_namespace=sandbox.has_user_namespace)
        if sandbox.confined and environment.env:
            prefix += _EXPORT_PREFIX
            env["DESKTOP_AGENT_EXPORTS"] = shlex.join(["export", *map("=".join, environment.env.items())])
        else:
            env |= environment.env
        await await_shielded(asyncio.to_thread(view.prepare, job.text), cancel)
        check_disk_limit = sandbox_probe.create_disk_limit_check(spec, limits.disk_write_mb << 20)
        try:
            outcome = await process.run_process(
                [*prefix, *argv],
                view.writable,
                env,
                job.timeout_seconds,
                job.max_output_chars,
                check_disk_limit,
                self._emit_output,
            )
        except OSError as error:
            raise ToolError(f"The command could not start: {error.strerror}.") from error
        if outcome.termination_reason:
            return outcome, False
        return await await_shielded(asyncio.to_thread(self._import_changes, spec, outcome, environment), cancel)

    def _import_changes(
        self, spec: SandboxSpec, outcome: ProcessResult, environment: Environment
    ) -> tuple[ProcessResult, bool]:
        view = spec.view
        delta = view.read_delta()
        if (
            view.selection.require_accessed_placeholders(delta, outcome.stdout + outcome.stderr)
            and environment.network_policy == "none"
        ):
            return outcome, True
        apply_delta(self._draft, delta, environment.limits.disk_write_mb << 20)
        view.accept_delta(delta)
        return outcome.with_note(view.selection.describe_placeholders(delta)), False

    def _emit_output(self, text: str) -> None:
        self._emit(StatusEvent(text, "output"))


def _attach_result(outcome: ProcessResult, result: Path) -> ProcessResult:
    if outcome.ok and result.resolve() == result and result.is_file() and result.stat().st_size < _MAX_RESULT_BYTES:
        return outcome.with_value(result.read_bytes())
    return outcome


def _list_unenforced_limits(environment: Environment, sandbox: Sandbox) -> list[str]:
    names = process.list_unenforced_limits(environment.limits)
    if environment.isolated and not sandbox.confined:
        names.append("network")
    return names
