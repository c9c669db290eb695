"""E2B's and Novita's control API and in-sandbox daemon (Connect RPC with JSON), as their SDKs' source defines them."""

import base64
import json
import struct
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from tests.places.cloud.machines import KEY, TIMESTAMP, TOKEN, Service, build_http_error, read_upload


class FakeE2B(Service):
    prefix = "E2B"
    creation = "/v2/sandboxes"

    def __init__(self):
        super().__init__()
        self.templates = {"base": {}, "mine": {}}
        self.builds = []
        self.build_error = None

    def get_variables(self):
        urls = {f"{self.prefix}_{kind}_URL": self.url for kind in ("API", "SANDBOX")}
        return urls | {f"{self.prefix}_API_KEY": KEY, "E2B_HTTP_VERSION": "1.1"}

    def routes(self):
        return [
            web.post("/v3/templates", self.plan_build),
            web.post("/v2/templates/{name}/builds/{build}", self.build),
            web.get("/templates/{name}/builds/{build}/status", self.build_status),
            web.post(self.creation, self.create),
            web.get("/v2/sandboxes", self.list),
            web.post("/sandboxes/{id}/timeout", self.renew),
            web.put("/sandboxes/{id}/network", self.restrict),
            web.delete("/sandboxes/{id}", self.delete),
            web.get("/health", self.health),
            web.post("/process.Process/Start", self.start),
            web.post("/files", self.write),
            web.get("/files", self.read),
        ]

    def is_authorized(self, request):
        if request.path.startswith(("/sandboxes", "/v2/", "/v3/", "/templates")):
            return request.headers.get("X-API-Key") == KEY
        assert KEY not in str(request.headers), "the account's key went to the sandbox"
        return request.headers.get("X-Access-Token") == TOKEN

    def build_error_response(self, kind, message):
        return build_http_error(kind, code=kind.status_code, message=message)

    def daemon(self, request):
        machine = self.machines[request.headers[f"{self.prefix}-Sandbox-Id"]]
        if not machine.alive:
            raise self.build_error_response(web.HTTPBadGateway, "The sandbox was not found")
        return machine

    def describe(self, machine):
        return {
            "sandboxID": machine.id,
            "templateID": "base",
            "clientID": "client",
            "envdVersion": "0.6.2",
            "envdAccessToken": TOKEN,
            "metadata": machine.labels,
            "state": "running",
            **dict.fromkeys(["startedAt", "endAt", "expiresAt"], TIMESTAMP),
            **dict.fromkeys(["cpuCount", "memoryMB", "diskSizeMB", "pausedRetentionSeconds"], 1),
        }

    async def plan_build(self, request):
        self.builds.append(body := await request.json())
        lists = {"names": [], "tags": [], "aliases": []}
        ids = {"templateID": body["name"], "buildID": str(len(self.builds) - 1)}
        return web.json_response(ids | lists | {"public": False}, status=202)

    async def build(self, request):
        self.builds[int(request.match_info["build"])] |= await request.json()
        return web.Response(status=202)

    async def build_status(self, request):
        build = self.builds[int(request.match_info["build"])]
        body = {"templateID": build["name"], "buildID": request.match_info["build"], "logs": [], "logEntries": []}
        if self.build_error:
            return web.json_response(body | {"status": "error", "reason": {"message": self.build_error}})
        self.templates[build["name"]] = build
        return web.json_response(body | {"status": "ready"})

    async def create(self, request):
        body = await request.json()
        if self.refusal:
            raise self.build_error_response(web.HTTPForbidden, self.refusal)
        if body["templateID"] not in self.templates:
            raise self.build_error_response(web.HTTPNotFound, "template not found")
        machine = self.add(body["metadata"], **body, **self.templates[body["templateID"]])
        machine.expire_in(body["timeout"])
        machine.reach = parse_network_policy(body.get("network", {}))
        return web.json_response(self.describe(machine), status=201)

    async def list(self, request):
        """One sandbox per page, to detect a client that reads only the first page."""
        expected = {unquote(key): unquote(value) for key, value in parse_qsl(request.query.get("metadata", ""))}
        after = request.query.get("nextToken", "")
        matches = [item for item in self.running if expected.items() <= item.labels.items() and item.id > after]
        matches.sort(key=lambda item: item.id)
        headers = {"x-next-token": matches[0].id} if len(matches) > 1 else {}
        return web.json_response([self.describe(item) for item in matches[:1]], headers=headers)

    async def renew(self, request):
        self.machine(request).expire_in((await request.json())["timeout"])
        return web.Response(status=204)

    async def restrict(self, request):
        self.machine(request).reach = parse_network_policy(await request.json())
        return web.Response(status=204)

    async def delete(self, request):
        self.machine(request).end()
        return web.Response(status=204)

    async def health(self, request):
        self.daemon(request)
        return web.Response(status=204)

    async def start(self, request):
        machine = self.daemon(request)
        asked = json.loads((await request.read())[5:])["process"]
        response = web.StreamResponse(headers={"Content-Type": "application/connect+json"})
        await response.prepare(request)

        async def send(message, flags=0):
            data = json.dumps(message).encode()
            await response.write(struct.pack(">BI", flags, len(data)) + data)

        await send({"event": {"start": {"pid": len(machine.commands) + 100}}})
        async for kind, value in machine.run([asked["cmd"], *asked["args"]], asked.get("envs")):
            if kind == "exit":
                await send({"event": {"end": {"exitCode": value, "exited": True}}})
                await send({}, flags=2)
                return response
            await send({"event": {"data": {kind: base64.b64encode(value).decode()}}})
        request.transport.abort()
        return response

    async def write(self, request):
        path = request.query["path"]
        self.daemon(request).write(path, await read_upload(request))
        return web.json_response([{"name": path.rpartition("/")[2], "type": "file", "path": path}])

    async def read(self, request):
        try:
            return web.Response(body=self.daemon(request).read(request.query["path"]))
        except FileNotFoundError:
            raise self.build_error_response(web.HTTPNotFound, "no such file") from None


class FakeNovita(FakeE2B):
    prefix = "NOVITA"
    creation = "/sandboxes"


def parse_network_policy(rules):
    """An allowlist means nothing until the rest is denied."""
    return tuple(rules.get("allowOut", ())) if "0.0.0.0/0" in rules.get("denyOut", ()) else "all"
