"""The Batch protocol of OpenAI and DashScope, through the openai SDK."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

import tenacity

from pairwright.llm_match.failures import Action, CallFailed, is_transient
from pairwright.llm_match.providers.openai_sdk import openai_client, openai_failures
from pairwright.llm_match.providers.provider import Endpoint

CHAT_PATH = "/v1/chat/completions"
FINISHED = ("completed", "failed", "expired", "cancelled")

_TRANSFER_SECONDS = 3600

T = TypeVar("T")


class BatchApi:
    """Each method retries for `patience` seconds, and then raises `CallFailed`."""

    def __init__(self, endpoint: Endpoint, timeout: float, patience: float) -> None:
        self._endpoint, self._timeout, self._patience = endpoint, timeout, patience
        self._client = openai_client(endpoint)

    async def upload(self, requests: IO[bytes]) -> str:
        async def send() -> str:
            requests.seek(0)
            return _id_of(await self._client.files.create(file=("requests.jsonl", requests), purpose="batch"))

        return await self._retrying(send, _TRANSFER_SECONDS)

    async def create(self, file_id: str) -> str:
        """A reply can be lost after the job was made, so a retry first looks for that job."""
        tried = False

        async def send() -> str:
            nonlocal tried
            if tried and (existing := await self._find(file_id)):
                return existing
            tried = True
            batches = self._client.batches
            return _id_of(
                await batches.create(input_file_id=file_id, endpoint=CHAT_PATH, completion_window="24h")
            )

        return await self._retrying(send)

    async def find(self, file_id: str) -> str | None:
        """The job that was made from this file, if any."""
        return await self._retrying(lambda: self._find(file_id))

    async def status(self, job_id: str) -> dict[str, Any]:
        async def send() -> dict[str, Any]:
            _id_of(job := await self._client.batches.retrieve(job_id))
            return job.to_dict(warnings=False)

        return await self._retrying(send)

    async def download(self, file_id: str, into: IO[bytes]) -> None:
        """Adds the file to the end of `into`."""
        start = into.tell()

        async def send() -> None:
            into.seek(start)
            into.truncate()
            async with self._client.files.with_streaming_response.content(file_id) as response:
                try:
                    async for data in response.iter_bytes():
                        into.write(data)
                except OSError:
                    raise
                except Exception as error:  # The SDK leaves its HTTP library's errors bare in a stream.
                    raise CallFailed(Action.RETRY, f"the download broke off ({error})") from error

        await self._retrying(send, _TRANSFER_SECONDS)
        into.write(b"\n")

    async def discard(self, file_id: str) -> None:
        """Providers cap the files that an account may keep."""
        with suppress(CallFailed):
            await self._once(lambda: self._client.files.delete(file_id), self._timeout)

    async def close(self) -> None:
        await self._client.close()

    async def _find(self, file_id: str) -> str | None:
        async for job in self._client.batches.list(limit=100):
            if job.input_file_id == file_id:
                return str(job.id)
        return None

    async def _once(self, send: Callable[[], Awaitable[T]], deadline: float) -> T:
        try:
            with openai_failures(self._endpoint):
                async with asyncio.timeout(deadline):
                    return await send()
        except TimeoutError:
            raise CallFailed(Action.RETRY, f"no reply within {deadline:g} seconds") from None

    async def _retrying(self, send: Callable[[], Awaitable[T]], deadline: float | None = None) -> T:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(is_transient),
            wait=tenacity.wait_random_exponential(multiplier=0.5, min=0.1, max=15),
            stop=tenacity.stop_after_delay(self._patience),
            reraise=True,
        )
        return await retrying(self._once, send, deadline or self._timeout)


def _id_of(created: Any) -> str:
    if not isinstance(getattr(created, "id", None), str):
        raise CallFailed(Action.RETRY, "the reply held no id")
    return created.id
