"""Embeddings from OpenAI, or from any server that speaks its protocol."""

from collections.abc import Callable, Sequence

from mnemolog.errors import ModelUnavailable
from mnemolog.models.cooldown import Cooldown
from mnemolog.models.openai_connection import Connection

# With chunks of at most a few hundred tokens, this stays under every limit of OpenAI's.
_BATCH = 128
# How other servers refuse a batch. Some take only 10 or 32 texts.
_TOO_MANY = (400, 413, 422)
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
        self._dimensions = dimensions
        self._on_usage = on_usage
        self._batch = _BATCH
        self._cooldown = Cooldown(_RETRY_AFTER_SECONDS)
        self._connection = Connection(
            f"The embedder {self.name}",
            base_url=base_url,
            api_key=api_key,
            timeout=timeout,
        )

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """A refused batch is halved, and the size that then works for all of it is remembered."""
        vectors: list[list[float]] = []
        start, size = 0, self._batch
        with self._cooldown.attempt():
            while batch := texts[start : start + size]:
                try:
                    vectors += self._request(batch)
                    start += len(batch)
                except ModelUnavailable as error:
                    size = len(batch) // 2
                    if not size or getattr(error.__cause__, "status_code", None) not in _TOO_MANY:
                        raise
        self._batch = size
        return vectors

    def close(self) -> None:
        self._connection.close()

    def _request(self, texts: Sequence[str]) -> list[list[float]]:
        import openai

        try:
            reply = self._connection.client().embeddings.create(
                model=self._model,
                input=[text or " " for text in texts],
                dimensions=self._dimensions or openai.omit,
            )
            # Gemini leaves `index` out when it is 0.
            ordered = sorted(reply.data, key=lambda item: item.index or 0)
            vectors = [item.embedding for item in ordered]
        except openai.APIStatusError as error:
            raise self._connection.failure(
                f"answered HTTP {error.status_code}. Check `api_key`, `model`, `base_url` and the "
                "account's limits"
            ) from error
        except openai.APIConnectionError as error:
            raise self._connection.silent(error) from error
        except (openai.OpenAIError, AttributeError, TypeError, ValueError) as error:
            raise ModelUnavailable(
                f"The answer of the embedder {self.name} holds no embeddings. Check `base_url`."
            ) from error
        if self._on_usage is not None:
            self._on_usage(getattr(reply.usage, "prompt_tokens", None) or 0)
        return vectors
