"""The Weaviate client's gRPC calls, made by grpclib on our own event loop.

The client would use grpcio, whose native threads abort or hang the child of any later `os.fork`.
"""

import logging
import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import grpc
from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.encoding.base import CodecBase
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError
from h2.exceptions import H2Error

# At the level DEBUG it logs each header, and one of those is the API key.
logging.getLogger("hpack").setLevel(logging.INFO)


class _Bytes(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message: bytes, message_type: object) -> bytes:
        return message

    def decode(self, data: bytes, message_type: object) -> bytes:
        return data


class LoopChannel:
    """As much of a `grpc.aio.Channel` as the client uses. It connects again whenever it must."""

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | bool) -> None:
        if isinstance(tls, ssl.SSLContext):
            tls.set_alpn_protocols(["h2"])
        self._channel = Channel(host, port, ssl=tls, codec=_Bytes())

    def unary_unary(
        self,
        path: str,
        request_serializer: Callable[[Any], bytes],
        response_deserializer: Callable[[bytes], Any],
        **_: object,
    ) -> Callable[..., Awaitable[Any]]:
        method = UnaryUnaryMethod(self._channel, path, bytes, bytes)

        async def call(
            request: object, *, timeout: float, metadata: Sequence[tuple[str, str]] | None
        ) -> Any:
            try:  # The caller has a deadline of its own, and gRPC cannot spell a long one.
                reply = await method(request_serializer(request), metadata=metadata)
            except GRPCError as error:
                none = grpc.aio.Metadata()
                code = grpc.StatusCode[error.status.name]
                raise grpc.aio.AioRpcError(code, none, none, error.message) from error
            except (StreamTerminatedError, ProtocolError, H2Error) as error:
                raise ConnectionError(f"its gRPC connection failed: {error}") from error
            return response_deserializer(reply)

        return call

    async def ping(self) -> None:
        """Any answer will do, even a refusal."""
        check = self.unary_unary("/grpc.health.v1.Health/Check", bytes, bytes)
        with suppress(grpc.aio.AioRpcError):
            await check(b"", timeout=0, metadata=None)

    def stream_stream(self, *_: object, **__: object) -> None:
        """The client's stub asks for one, and nothing here streams."""

    async def close(self) -> None:
        self._channel.close()


grpc.aio.Channel.register(LoopChannel)
