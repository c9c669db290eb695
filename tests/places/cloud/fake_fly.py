"""Fly.io's Machines API, as its Go client and its OpenAPI description define it."""

from aiohttp import web

from tests.places.cloud.machines import KEY, Service, build_http_error

MACHINES = "/v1/apps/{app}/machines"
MAX_BODY_BYTES = 1 << 20


class FakeFly(Service):
    def __init__(self):
        super().__init__()
        self.apps = {}
        self.forwards_stdin = True
        self.rate_limited_count = 0  # how many of the next commands are refused for coming too fast
        self.authorization = f"Bearer {KEY}"

    def get_variables(self):
        return {"FLY_API_TOKEN": KEY, "FLY_API_HOSTNAME": self.url}

    def routes(self):
        return [
            web.get("/v1/apps", self.list_apps),
            web.post("/v1/apps", self.create_app),
            web.post(MACHINES, self.create),
            web.get(MACHINES, self.list),
            web.get(MACHINES + "/{id}/wait", self.wait),
            web.post(MACHINES + "/{id}/exec", self.execute),
            web.delete(MACHINES + "/{id}", self.delete),
        ]

    def is_authorized(self, request):
        return request.headers.get("Authorization") == self.authorization

    def build_error_response(self, kind, message):
        return build_http_error(kind, error=message)

    def app(self, request):
        if request.match_info["app"] not in self.apps:
            raise self.build_error_response(web.HTTPNotFound, "app not found")
        return request.match_info["app"]

    async def list_apps(self, request):
        apps = [app for app in self.apps.values() if app["org_slug"] == request.query["org_slug"]]
        return web.json_response({"total_apps": len(apps), "apps": apps})

    async def create_app(self, request):
        body = await request.json()
        self.apps[body["name"]] = body
        return web.json_response({"id": "1"}, status=201)

    async def create(self, request):
        app = self.app(request)
        config = (await request.json())["config"]
        if self.refusal or config["guest"]["memory_mb"] % 256:
            raise self.build_error_response(web.HTTPUnprocessableEntity, self.refusal or "invalid memory size")
        assert config["auto_destroy"] and config["restart"] == {"policy": "no"}, "it would be billed for ever"
        machine = self.add(config["metadata"], main=config["init"]["exec"], app=app, **config)
        return web.json_response({"id": machine.id, "state": "created"})

    async def list(self, request):
        self.app(request)
        matches = [{"id": item.id, "state": "started", "config": {"metadata": item.labels}} for item in self.running]
        return web.json_response(matches)

    async def wait(self, request):
        self.machine(request)
        if self.is_slow:
            raise self.build_error_response(web.HTTPRequestTimeout, "deadline_exceeded")
        return web.json_response({"ok": True})

    async def execute(self, request):
        machine = self.machine(request)
        body = await request.json()
        assert request.content_length <= MAX_BODY_BYTES and body["timeout"] <= 60
        if self.rate_limited_count:
            self.rate_limited_count -= 1
            raise self.build_error_response(web.HTTPTooManyRequests, "rate limit exceeded")
        streams = {"stdout": b"", "stderr": b""}
        stdin = body.get("stdin", "") if self.forwards_stdin else ""
        async for kind, value in machine.run(body["command"], stdin=stdin.encode()):
            if kind == "exit":
                result = {name: data.decode(errors="replace") for name, data in streams.items()} | {"exit_code": value}
                return web.json_response({name: field for name, field in result.items() if field})
            streams[kind] += value
        raise self.build_error_response(web.HTTPPreconditionFailed, "machine not running")

    async def delete(self, request):
        machine = self.machine(request)
        if request.query.get("force") != "true":
            raise self.build_error_response(web.HTTPPreconditionFailed, "unable to destroy a running machine")
        machine.end()
        return web.json_response({"ok": True})
