"""A space's past: reading it, and changing which of it counts."""

from mnemolog.apps.http.routing import api_router

router = api_router("timeline")
