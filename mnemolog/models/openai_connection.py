"""The openai client that the chat model and the embedder each make at their first call."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from mnemolog.errors import ModelUnavailable
from mnemolog.process import forks

if TYPE_CHECKING:
    from openai import OpenAI


class Connection(forks.Forkable):
    """`label` names the model in errors, which never quote the server: it may echo key or text."""

    def __init__(
        self, label: str, *, base_url: str | None, api_key: str | None, timeout: float
    ) -> None:
        self._label = label
        self._base_url = base_url
        self._api_key = api_key
        self._timeout = timeout
        self._lock = forks.Lock()
        self._client: OpenAI | None = None
        super().__init__()

    def in_child(self) -> None:
        self._client = None  # After a fork, the client's sockets belong to the parent process.

    def client(self) -> OpenAI:
        import openai

        with self._lock:
            if self._client is None:
                # OpenAI's key is never sent to another server just because it is in the
                # environment. Local servers want no key, but the client insists on one.
                key = self._api_key or ("none" if self._base_url else os.getenv("OPENAI_API_KEY"))
                if not key:
                    raise self.failure("has no key. Set `api_key` or OPENAI_API_KEY")
                self._client = openai.OpenAI(
                    api_key=key,
                    base_url=self._base_url,
                    timeout=self._timeout,
                    max_retries=0,  # It would send a request that timed out again, whole.
                    # It would otherwise prefer one from OPENAI_CUSTOM_HEADERS.
                    default_headers={"Authorization": f"Bearer {key}"} if self._base_url else None,
                )
            return self._client

    def close(self) -> None:
        """Drop the open connections. A later call makes new ones."""
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    def failure(self, problem: str) -> ModelUnavailable:
        return ModelUnavailable(f"{self._label} {problem}.")

    def silent(self, error: Exception) -> ModelUnavailable:
        return self.failure(
            f"did not answer ({type(error).__name__}). Check `base_url` and the network"
        )
