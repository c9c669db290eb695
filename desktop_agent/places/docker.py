"""The Docker and Podman provider. Nothing is bind-mounted: files are transferred as for a cloud sandbox."""

import contextlib
import io
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from posixpath import basename
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from desktop_agent.config import network
from desktop_agent.core import formatting
from desktop_agent.core.hashing import compute_digest
from desktop_agent.places.provider import OWNER_LABEL, PART_BYTES, ComputeError, HostProxy, Machine, Provider, Spec

if TYPE_CHECKING:
    from docker import APIClient

DEFAULT_IMAGE = "python:3.14-slim"
CACHE_REPOSITORY = "desktop-agent-environment"
_PROXY_SOCKET_PATH = "/run/desktop-agent-proxy"
_SUPERVISOR_MB = 96
_SUPERVISOR_PROCESSES = 4
_EXIT_CODE_TIMEOUT_SECONDS = 5
_EXIT_CODE_POLL_SECONDS = 0.01
_USER_SOCKETS = (
    ".docker/run/docker.sock",
    ".docker/desktop/docker.sock",
    ".colima/default/docker.sock",
    ".orbstack/run/docker.sock",
    ".rd/docker.sock",
    ".local/share/containers/podman/machine/podman.sock",
)
_SYSTEM_SOCKETS = ("/var/run/docker.sock", "/run/podman/podman.sock")


class DockerCompute(Provider):
    name = "docker"
    label = "Docker"
    caps_processes = True

    def __init__(self, image: str = DEFAULT_IMAGE) -> None:
        super().__init__()
        self._image = image
        self._proxies: dict[str, HostProxy] = {}
        self._stdin_sockets: dict[str, Any] = {}  # closing one, even by a crash, stops its container

    @cached_property
    def is_remote(self) -> bool:  # type: ignore[override]
        address = urlsplit(self._addresses[0] if self._addresses else "unix://")
        return address.scheme not in ("unix", "npipe") and address.hostname not in ("127.0.0.1", "::1", "localhost")

    @cached_property
    def can_list_hosts(self) -> bool:  # type: ignore[override]
        """The proxy's Unix socket cannot be mounted into a virtual machine, where the other engines run."""
        first_address = self._addresses[0] if self._addresses else "unix://"
        return sys.platform == "linux" and first_address.startswith("unix://") and "/desktop/" not in first_address

    def check(self, spec: Spec) -> None:
        if isinstance(spec.reach, tuple):  # other policies need no engine address, which loads the SDK
            super().check(spec)

    def create(self, spec: Spec) -> Machine:
        with _translate_errors():
            image = self._ensure_image(spec.image or self._image, spec.progress)
            if spec.provision:
                image = self._ensure_provisioned_image(image, spec, spec.provision)
            return self._start_container(image, spec, self._build_host_options(spec))

    def owners(self) -> dict[str, str]:
        with _translate_errors():
            containers = self._api.containers(all=True, filters={"label": OWNER_LABEL})
        return {container["Id"]: container["Labels"][OWNER_LABEL] for container in containers}

    def delete(self, machine_id: str) -> None:
        from docker.errors import NotFound

        if proxy := self._proxies.pop(machine_id, None):
            proxy.close()
        if stdin_socket := self._stdin_sockets.pop(machine_id, None):
            stdin_socket._response.close()  # the SDK would leave its socket open
        with _translate_errors(), contextlib.suppress(NotFound):
            self._api.remove_container(machine_id, v=True, force=True)

    def close(self) -> None:
        if api := vars(self).pop("_api", None):
            api.close()

    @cached_property
    def _addresses(self) -> list[str]:
        return list_engine_addresses()

    @cached_property
    def _api(self) -> APIClient:
        from docker import APIClient
        from docker.context import ContextAPI
        from docker.errors import DockerException
        from docker.utils import kwargs_from_env

        failures = []
        for address in self._addresses:
            try:
                # The SDK would leak a socket that cannot connect.
                if sys.platform != "win32" and address.startswith("unix://"):
                    with socket.socket(socket.AF_UNIX) as probe:
                        probe.connect(address.removeprefix("unix://"))
                options = kwargs_from_env() or ContextAPI.kwargs_from_context()  # both may hold TLS certificates
                return APIClient(**options | {"base_url": address}, timeout=600, use_ssh_client=True)
            except (DockerException, OSError) as error:
                failures.append(str(error))
        addresses = vars(self).pop("_addresses")  # another engine may have been started by the next try
        if any("Permission denied" in cause for cause in failures):
            raise ComputeError("Docker refuses this user. Add the user to the group docker, or use rootless Docker.")
        if not failures:
            raise ComputeError("Docker is not running, or not installed. Start Docker or Podman, then try again.")
        raise ComputeError(f"Docker is not running at {addresses[0]}. Start it, then try again.")

    def _find_image(self, image: str) -> str | None:
        from docker.errors import NotFound

        try:
            return str(self._api.inspect_image(image)["Id"])  # type: ignore[no-untyped-call]
        except NotFound:
            return None

    def _ensure_image(self, image: str, progress: Callable[[str], None]) -> str:
        from docker.errors import APIError

        if image_id := self._find_image(image):
            return image_id
        network.require_online(f"Downloading the image {image}")
        progress(f"Downloading {image}")
        layers: dict[str, tuple[int, int]] = {}
        cause = "it did not arrive"
        try:
            for event in self._start_pull(image):
                cause = (event.get("errorDetail") or {}).get("message") or event.get("error") or cause
                detail = event.get("progressDetail") or {}
                if event.get("status") == "Downloading" and detail.get("total"):
                    layers[event["id"]] = detail.get("current", 0), detail["total"]
                    done, total = map(sum, zip(*layers.values(), strict=True))
                    progress(f"Downloading {image}: {formatting.format_size(done)} of {formatting.format_size(total)}")
                elif event.get("status") == "Extracting":
                    progress(f"Unpacking {image}")
        except APIError as error:
            cause = str(error.explanation)
        if image_id := self._find_image(image):
            return image_id
        raise ComputeError(f"The image {image} could not be downloaded ({cause}). Check its name and the connection.")

    def _start_pull(self, image: str) -> Any:
        """Return the stream of progress events."""
        from docker.errors import APIError, DockerException

        try:
            return self._api.pull(image, stream=True, decode=True)
        except APIError:
            raise
        except DockerException:  # the configured credential helper is missing or failed; public images need none
            return self._api.pull(image, stream=True, decode=True, auth_config={})

    def _ensure_provisioned_image(self, image: str, spec: Spec, provision: Callable[[Machine], None]) -> str:
        """Environment variables are set per command, not on the container, so the committed image has none."""
        tag = compute_digest([image, spec.recipe])
        if image_id := self._find_image(f"{CACHE_REPOSITORY}:{tag}"):
            return image_id
        builder = self._start_container(image, spec, {})
        try:
            provision(builder)
            return str(
                self._api.commit(
                    builder.id, CACHE_REPOSITORY, tag, changes=f'LABEL {OWNER_LABEL}="" {CACHE_REPOSITORY}=1'
                )["Id"]
            )
        finally:
            self.delete(builder.id)

    def _build_host_options(self, spec: Spec) -> dict[str, Any]:
        from docker.types import DeviceRequest

        options: dict[str, Any] = {"cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
        if spec.reach != "unrestricted":
            options["network_mode"] = "none"
        if spec.max_memory_mb:
            options |= dict.fromkeys(("mem_limit", "memswap_limit"), (spec.max_memory_mb + _SUPERVISOR_MB) << 20)
        if spec.max_processes:
            options["pids_limit"] = spec.max_processes + _SUPERVISOR_PROCESSES
        if spec.cpu:
            options["nano_cpus"] = int(min(spec.cpu, self._api.info()["NCPU"]) * 1e9)
        if spec.gpu:
            options["device_requests"] = [DeviceRequest(count=-1, capabilities=[["gpu"]])]
        return options

    def _start_container(self, image: str, spec: Spec, options: dict[str, Any]) -> _Container:
        from docker.types import LogConfig, Mount

        with contextlib.ExitStack() as cleanup:
            proxy = None
            if spec.open_proxy and isinstance(spec.reach, tuple) and options:
                proxy = spec.open_proxy(spec.reach)
                cleanup.callback(proxy.close)
                options = options | {"mounts": [Mount(_PROXY_SOCKET_PATH, proxy.path, "bind")]}
            container = self._api.create_container(
                image,
                entrypoint=["sh"],
                command=["-s"],  # exits when the attached stdin closes
                stdin_open=True,
                user="0",
                working_dir="/",
                labels={OWNER_LABEL: spec.owner},
                healthcheck={"test": ["NONE"]},
                host_config=self._api.create_host_config(log_config=LogConfig(type="none"), **options),
                use_config_proxy=False,
            )
            cleanup.callback(self.delete, container["Id"])
            self._stdin_sockets[container["Id"]] = self._api.attach_socket(container["Id"], {"stdin": 1, "stream": 1})
            self._api.start(container["Id"])
            cleanup.pop_all()
        if proxy:
            self._proxies[container["Id"]] = proxy
        return _Container(self._api, container["Id"], _PROXY_SOCKET_PATH if proxy else "")


class _Container(Machine):
    def __init__(self, api: APIClient, container: str, proxy: str) -> None:
        self._api = api
        self.id = container
        self.proxy = proxy

    def run(self, argv: Sequence[str], seconds: float, on_output: Callable[[bytes], None]) -> tuple[int, str]:
        stderr_tail = b""
        with _translate_errors():
            exec_id = self._api.exec_create(self.id, list(argv))["Id"]
            stream: Any = self._api.exec_start(exec_id, stream=True, demux=True)
            with contextlib.closing(stream._response):  # the SDK would leave its socket open
                for stdout, stderr in stream:
                    on_output(stdout or b"")
                    stderr_tail = (stderr_tail + (stderr or b""))[-4000:]
            return self._wait_for_exit_code(exec_id), stderr_tail.decode(errors="replace")

    def _wait_for_exit_code(self, exec_id: str) -> int:
        """`ExitCode` is null until the engine has recorded the exit, which can be after the stream has closed."""
        deadline = time.monotonic() + _EXIT_CODE_TIMEOUT_SECONDS
        while (state := self._api.exec_inspect(exec_id))["Running"] or state["ExitCode"] is None:
            if time.monotonic() > deadline:
                raise ComputeError("The connection to Docker closed while a command was running.")
            time.sleep(_EXIT_CODE_POLL_SECONDS)
        return int(state["ExitCode"])

    def put(self, path: str, data: bytes) -> None:
        import tarfile

        member = tarfile.TarInfo(basename(path))
        member.size = len(data)
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
            archive.addfile(member, io.BytesIO(data))
        with _translate_errors():
            self._api.put_archive(self.id, "/tmp", buffer.getvalue())

    def get(self, path: str) -> bytes:
        import tarfile

        received = bytearray()
        with _translate_errors():
            for block in self._api.get_archive(self.id, path)[0]:
                received += block
                if len(received) > PART_BYTES * 2:
                    raise ComputeError(f"{path} is too large.")
        with tarfile.open(fileobj=io.BytesIO(received)) as archive:
            member = archive.next()
            if not (member and member.isreg() and (file := archive.extractfile(member))):
                raise ComputeError(f"{path} is not a file.")
            return file.read()

    def renew(self, seconds: int) -> None:
        """A container has no lifetime limit, so this only checks that it is running."""
        with _translate_errors():
            if not self._api.inspect_container(self.id)["State"]["Running"]:
                raise ComputeError("The container has stopped.")


def list_engine_addresses() -> list[str]:
    """The engine addresses to try, in order. An explicitly configured engine is the only candidate."""
    if docker_host := os.environ.get("DOCKER_HOST"):
        return [docker_host]
    from docker.context import ContextAPI
    from docker.errors import DockerException

    with contextlib.suppress(DockerException):
        context = ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
        if context and context.Name != "default" and context.Host:
            return [context.Host]
    if sys.platform == "win32":
        return [f"npipe:////./pipe/{name}" for name in ("docker_engine", "podman-machine-default")]
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    sockets = [runtime / "docker.sock", *(Path.home() / name for name in _USER_SOCKETS), runtime / "podman/podman.sock"]
    return [f"unix://{path}" for path in (*sockets, *map(Path, _SYSTEM_SOCKETS)) if os.path.exists(path)]


@contextlib.contextmanager
def _translate_errors() -> Iterator[None]:
    from docker.errors import APIError, DockerException

    try:
        yield
    except APIError as error:
        if '"sh": executable file not found' in str(error.explanation):
            raise ComputeError("The image needs sh and python3 to run commands. Use another.") from error
        raise ComputeError(
            f"Docker says: {str(error.explanation).rstrip('.')}. Try again, or restart Docker."
        ) from error
    except (DockerException, OSError) as error:
        raise ComputeError("Docker has stopped answering. Start it, then try again.") from error
