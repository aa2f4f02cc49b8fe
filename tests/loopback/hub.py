"""The routes of the Hugging Face Hub that a download uses. Each repository is a folder."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@contextmanager
def hub(repositories):
    """`repositories` maps `OWNER/NAME@REVISION` to a folder. Yields the address, and the files fetched."""
    commits = {name: hashlib.sha1(name.encode()).hexdigest() for name in repositories}
    fetched = []

    def find(owner, name, revision):
        keys = [key for key in repositories if key.startswith(f"{owner}/{name}@")]
        return next((key for key in keys if revision in (key.partition("@")[2], commits[key])), None)

    def entry(path, folder):
        content = path.read_bytes()
        name, digest = path.relative_to(folder).as_posix(), hashlib.sha1(content).hexdigest()
        return {"type": "file", "path": name, "rfilename": name, "size": len(content), "oid": digest}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            match unquote(urlsplit(self.path).path).strip("/").split("/"):
                case ["api", "models", owner, name, *route]:
                    key, file = find(owner, name, route[1] if route else "main"), None
                case [owner, name, "resolve", revision, *parts]:
                    key, file = find(owner, name, revision), "/".join(parts)
                case _:
                    key = None
            if key is None:
                return self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
            folder, headers = repositories[key], {"X-Repo-Commit": commits[key]}
            if file is None:
                files = [entry(path, folder) for path in folder.rglob("*") if path.is_file()]
                info = {"id": key.partition("@")[0], "sha": commits[key], "siblings": files}
                return self.reply(200, json.dumps(files if route[:1] == ["tree"] else info).encode(), headers)
            if not (folder / file).is_file():
                return self.reply(404, b"{}", headers | {"X-Error-Code": "EntryNotFound"})
            if self.command == "GET":
                fetched.append(f"{key}/{file}")
            self.reply(
                200, (folder / file).read_bytes(), headers | {"ETag": entry(folder / file, folder)["oid"]}
            )

        do_HEAD = do_GET

        def reply(self, status, body, headers):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", fetched
        finally:
            server.shutdown()
