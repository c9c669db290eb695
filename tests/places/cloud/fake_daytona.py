"""Daytona's control API and toolbox, as the SDK's source defines them."""

import asyncio
import base64
import contextlib
import json

from aiohttp import web

from tests.places.cloud.machines import KEY, TIMESTAMP, TOKEN, Service, build_http_error, read_upload


class FakeDaytona(Service):
    def __init__(self):
        super().__init__()
        self.images = {}
        self.processes = {}
        self.pending = {}  # policies that were accepted and do not hold yet
        self.policy_error = None

    def get_variables(self):
        return {"DAYTONA_API_KEY": KEY, "DAYTONA_V2_API_URL": self.url}

    def routes(self):
        return [
            web.post("/images", self.pull),
            web.get("/images/{name}", self.image),
            web.post("/sandboxes", self.create),
            web.get("/sandboxes/search", self.list),
            web.get("/sandboxes/batch-wait", self.states),
            web.get("/sandboxes/{id}", self.get),
            web.delete("/sandboxes/{id}", self.delete),
            web.patch("/sandboxes/{id}/lifecycle-policy", self.renew),
            web.get("/sandboxes/{id}/network-policy", self.policy),
            web.put("/sandboxes/{id}/network-policy", self.restrict),
            web.post("/toolbox/{id}/processes", self.start),
            web.get("/toolbox/{id}/processes/{process}/logs", self.logs),
            web.get("/toolbox/{id}/processes/{process}/wait", self.process),
            web.get("/toolbox/{id}/processes/{process}", self.process),
            web.post("/toolbox/{id}/files/upload", self.write),
            web.get("/toolbox/{id}/files/download", self.read),
        ]

    def is_authorized(self, request):
        return request.headers.get("Authorization") == f"Bearer {TOKEN if '/toolbox/' in request.path else KEY}"

    def build_error_response(self, kind, message):
        return build_http_error(kind, statusCode=kind.status_code, message=message)

    def describe(self, machine):
        return {
            "id": machine.id,
            "name": machine.id,
            "class": "linux",
            "status": "queued" if self.is_slow else "running",
            "labels": machine.labels,
            "region_id": "here",
            "port_map": [],
            "toolbox_proxy_url": f"{self.url}/toolbox",
            **dict.fromkeys(["cpu", "cores_max", "memory_mib", "disk_mib"], 1),
        }

    async def pull(self, request):
        body = await request.json()
        assert "name" not in body and body["idle_expiry_seconds"], "it would be kept, and billed, for ever"
        self.images[name := f"image-{len(self.images)}"] = body["source"]
        return web.json_response({"id": name, "status": "pending"}, status=202)

    async def image(self, request):
        if (name := request.match_info["name"]) not in self.images:
            raise self.build_error_response(web.HTTPNotFound, "image not found")
        flags = dict.fromkeys(["anonymous", "default", "deprecated", "format_outdated", "platform"], False)
        details = {"class": "linux", "format_version": 2, "origin": "pull", "retention": "idle", "status": "ready"}
        return web.json_response(
            {"id": name, "name": name, "created_at": TIMESTAMP, "updated_at": TIMESTAMP} | flags | details
        )

    async def create(self, request):
        body = await request.json()
        if self.refusal:
            raise self.build_error_response(web.HTTPForbidden, self.refusal)
        if "image" in body and body["image"] not in self.images:
            raise self.build_error_response(web.HTTPNotFound, "image not found")
        machine = self.add(body.pop("labels"), **body)
        assert body["lifecycle_policy"]["on_timeout"] == "delete", "a stopped sandbox is still billed"
        machine.expire_in(body["lifecycle_policy"]["timeout_seconds"])
        machine.reach = parse_network_policy(body.get("network_policy") or {})
        access = {"access_token": TOKEN, "access_token_expires_at": TIMESTAMP}
        return web.json_response(self.describe(machine) | access | {"status": "pending"}, status=201)

    async def list(self, request):
        """One sandbox per page, to detect a client that reads only the first page."""
        matches = sorted(item.id for item in self.running if item.id > request.query.get("cursor", ""))
        page = [self.describe(self.machines[name]) for name in matches[:1]]
        return web.json_response({"sandboxes": page, "next_cursor": matches[0] if len(matches) > 1 else None})

    async def states(self, request):
        expected = ",".join(request.query.getall("ids")).split(",")
        return web.json_response({"sandboxes": [self.describe(item) for item in self.running if item.id in expected]})

    async def get(self, request):
        return web.json_response(self.describe(self.machine(request)))

    async def delete(self, request):
        self.machine(request).end()
        return web.json_response({"id": request.match_info["id"], "status": "deleting"}, status=202)

    async def renew(self, request):
        machine = self.machine(request)
        body = await request.json()
        assert body.get("on_timeout") == "delete"
        machine.expire_in(body["timeout_seconds"])
        return web.json_response({"id": machine.id, "lifecycle_policy": body | {"wake_on_request": False}})

    async def policy(self, request):
        """A new policy takes hold only after it was asked about, as the real ones apply some time later."""
        machine = self.machine(request)
        if machine.id in self.pending and not self.policy_error:
            machine.reach = self.pending.pop(machine.id)
        return self._policy(machine)

    async def restrict(self, request):
        machine = self.machine(request)
        assert request.headers["If-Match"] == '"tag"'
        self.pending[machine.id] = parse_network_policy(await request.json())
        return self._policy(machine)

    def _policy(self, machine):
        waiting = machine.id in self.pending
        body = {"desired_revision": 2, "applied_revision": 2 - waiting, "error": self.policy_error if waiting else None}
        return web.json_response(body, headers={"ETag": '"tag"'})

    async def start(self, request):
        self.machine(request)
        name = f"process-{len(self.processes)}"
        body = await request.json()
        details = {"id": name, "createdAt": TIMESTAMP, "cwd": "/", "state": "running", "truncatedHead": False}
        self.processes[name] = body | details
        return web.json_response(self.processes[name], status=201)

    async def logs(self, request):
        machine = self.machine(request)
        process = self.processes[request.match_info["process"]]
        assert (request.query["follow"], request.query["encoding"]) == ("true", "base64")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(event, **data):
            await response.write(f"event: {event}\ndata: {json.dumps(data | {'cursor': 'c'})}\n\n".encode())

        process["result"] = {"reason": "timed_out", "signal": "SIGKILL"}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(process["timeoutMs"] / 1000):
                async for kind, value in machine.run(process["argv"]):
                    if kind == "exit":
                        process["result"] = {"reason": "exited", "exitCode": value}
                    else:
                        data = base64.b64encode(value).decode()
                        await send("log", channel=kind, data=data, encoding="base64", timestamp=1, seq=1)
        if machine.alive:
            await send("eof")
        else:
            request.transport.abort()
        return response

    async def process(self, request):
        self.machine(request)
        process = self.processes[request.match_info["process"]]
        return web.json_response(process | process["result"] | {"state": "terminal"})

    async def write(self, request):
        self.machine(request).write(request.query["path"], await read_upload(request))
        return web.json_response({})

    async def read(self, request):
        try:
            return web.Response(body=self.machine(request).read(request.query["path"]))
        except FileNotFoundError:
            raise build_http_error(web.HTTPNotFound, code="FILE_NOT_FOUND", message="no such file") from None


def parse_network_policy(policy):
    allowed = (*(policy.get("allow_domains") or ()), *policy.get("allow_cidrs", ()))
    return allowed if policy.get("block_all") else "all"
