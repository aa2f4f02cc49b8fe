"""The Files and Batch routes. A job runs when it is first polled, and its results come shuffled."""

import json
import random
import time

from aiohttp import web


class Batches:
    def __init__(self, provider):
        self._provider = provider
        self.files, self.jobs, self.deleted = {}, {}, []
        self.paused = False
        self.lose_next_creation = False
        self.expire_after = None
        """The next job expires after answering this many requests."""
        self.validate = lambda requests: None
        """It may return the errors with which a new job fails."""

    def add_routes(self, router, prefix):
        router.add_post(f"{prefix}/files", self._upload)
        router.add_get(f"{prefix}/files/{{id}}/content", self._download)
        router.add_delete(f"{prefix}/files/{{id}}", self._delete)
        router.add_post(f"{prefix}/batches", self._create)
        router.add_get(f"{prefix}/batches", self._list)
        router.add_get(f"{prefix}/batches/{{id}}", self._poll)

    def requests_of(self, job):
        return [json.loads(line) for line in self.files[job["input_file_id"]].decode().splitlines()]

    def sizes(self):
        return [len(self.requests_of(job)) for job in self.jobs.values()]

    def _store(self, content):
        self.files[name := f"file-{len(self.files)}"] = content
        return name

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        with form["file"].file as content:
            return web.json_response({"id": self._store(content.read()), "object": "file"})

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _delete(self, request):
        self.deleted.append(request.match_info["id"])
        return web.json_response({"id": request.match_info["id"], "deleted": True})

    async def _create(self, request):
        job = await request.json() | {"id": f"batch-{len(self.jobs)}", "status": "in_progress"}
        self.jobs[job["id"]] = job | {"created_at": int(time.time())}
        if errors := self.validate(self.requests_of(job)):
            self.jobs[job["id"]] |= {"status": "failed", "errors": {"data": errors}}
        if self.lose_next_creation:
            self.lose_next_creation = False
            request.transport.abort()
        return web.json_response(job)

    async def _list(self, request):
        return web.json_response({"data": list(self.jobs.values()), "has_more": False})

    async def _poll(self, request):
        job = self.jobs[request.match_info["id"]]
        if job["status"] == "in_progress" and not self.paused:
            await self._run(job)
        return web.json_response(job)

    async def _run(self, job):
        requests, (most, self.expire_after) = self.requests_of(job), (self.expire_after, None)
        assert len({each["custom_id"] for each in requests}) == len(requests)
        random.Random(0).shuffle(requests)
        lines = {"output_file_id": [], "error_file_id": []}
        for each in requests[:most]:
            reply = await self._provider.answer(each["body"])
            line = {
                "custom_id": each["custom_id"],
                "response": {"status_code": 200, "body": reply},
                "error": None,
            }
            if not isinstance(reply, dict):
                error = {"code": reply.code, "message": reply.message}
                line |= {"response": {"status_code": reply.status, "body": {"error": error}}, "error": error}
            lines["error_file_id" if line["error"] else "output_file_id"].append(json.dumps(line))
        job |= {name: self._store("\n".join(some).encode()) if some else None for name, some in lines.items()}
        job["request_counts"] = {
            "completed": len(lines["output_file_id"]),
            "failed": len(lines["error_file_id"]),
        }
        job["status"] = "completed" if most is None else "expired"
