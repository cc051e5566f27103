"""Embeddings from OpenAI, or from any server that speaks its protocol."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from mnemolog.errors import ModelUnavailable
from mnemolog.models.cooldown import Cooldown

if TYPE_CHECKING:
    from openai import OpenAI

# With chunks of at most a few hundred tokens, this stays under every limit of a request.
_BATCH = 128
_RETRY_AFTER_SECONDS = 5.0


class OpenAIEmbedder:
    """Calls `/embeddings`. `on_usage` is told the prompt tokens of each successful request."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None,
        api_key: str | None,
        dimensions: int | None,
        timeout: float,
        on_usage: Callable[[int], None] | None = None,
    ) -> None:
        self.name = f"openai:{model}" + (f":{dimensions}" if dimensions else "")
        self._model = model
        self._base_url = base_url
        self._api_key = api_key
        self._dimensions = dimensions
        self._timeout = timeout
        self._on_usage = on_usage
        self._cooldown = Cooldown(_RETRY_AFTER_SECONDS)
        self._lock = threading.Lock()
        self._client: OpenAI | None = None

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        with self._cooldown.attempt():
            batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
            return [vector for batch in batches for vector in self._request(batch)]

    def close(self) -> None:
        """Drop the open connections. A later call makes new ones."""
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    def _connect(self) -> OpenAI:
        import openai

        with self._lock:
            if self._client is None:
                # OpenAI's key is never sent to another server just because it is in the
                # environment. Local servers want no key, but the client insists on one.
                key = self._api_key or ("none" if self._base_url else os.getenv("OPENAI_API_KEY"))
                if not key:
                    raise ModelUnavailable(
                        f"The embedder {self.name} has no key. Set `api_key` or OPENAI_API_KEY."
                    )
                self._client = openai.OpenAI(
                    api_key=key, base_url=self._base_url, timeout=self._timeout, max_retries=0
                )
            return self._client

    def _request(self, texts: Sequence[str]) -> list[list[float]]:
        import openai

        try:
            reply = self._connect().embeddings.create(
                model=self._model,
                input=[text or " " for text in texts],
                dimensions=self._dimensions or openai.omit,
            )
            vectors = [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        except openai.APIStatusError as error:
            # Not the server's own words, which may quote the key or the text.
            raise ModelUnavailable(
                f"The embedder {self.name} answered HTTP {error.status_code}. Check `api_key`, "
                "`model`, `base_url` and the account's limits."
            ) from error
        except openai.APIConnectionError as error:
            raise ModelUnavailable(
                f"The embedder {self.name} did not answer ({type(error).__name__}). "
                "Check `base_url` and the network."
            ) from error
        except (openai.OpenAIError, AttributeError, TypeError, ValueError) as error:
            raise ModelUnavailable(
                f"The answer of the embedder {self.name} holds no embeddings. Check `base_url`."
            ) from error
        if self._on_usage is not None:
            self._on_usage(getattr(reply.usage, "prompt_tokens", None) or 0)
        return vectors
