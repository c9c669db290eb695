"""An image registry with one image, tiny:latest, which holds one file and arrives slowly. It prints its port."""

import gzip
import hashlib
import http.server
import io
import json
import os
import tarfile
import time

KIND = "application/vnd.docker."
pages = {"/v2/": b"{}"}


def compute_digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def add_blob(kind, data):
    pages[f"/v2/tiny/blobs/{compute_digest(data)}"] = data
    return {"mediaType": KIND + kind, "size": len(data), "digest": compute_digest(data)}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = pages.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", f"{KIND}distribution.manifest.v2+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        for start in range(0, len(body) * (self.command == "GET"), 600_000):
            time.sleep(0.15 * bool(start))
            self.wfile.write(body[start : start + 600_000])

    do_HEAD = do_GET


member = tarfile.TarInfo("data")
member.size = 2_000_000
with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
    archive.addfile(member, io.BytesIO(os.urandom(member.size)))
settings = {"os": "linux", "config": {}, "rootfs": {"type": "layers", "diff_ids": [compute_digest(buffer.getvalue())]}}
manifest = {
    "schemaVersion": 2,
    "mediaType": f"{KIND}distribution.manifest.v2+json",
    "config": add_blob("container.image.v1+json", json.dumps(settings).encode()),
    "layers": [add_blob("image.rootfs.diff.tar.gzip", gzip.compress(buffer.getvalue(), 1))],
}
text = json.dumps(manifest).encode()
pages["/v2/tiny/manifests/latest"] = pages[f"/v2/tiny/manifests/{compute_digest(text)}"] = text
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
