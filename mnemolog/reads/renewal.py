"""Keeping a conversation alive because it was read."""

import contextlib
from datetime import datetime, timedelta

from mnemolog.errors import Unavailable
from mnemolog.events.saves import ConversationRead
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.reads.views import Live, View

_RENEWALS_PER_TTL = 4


async def renew(view: View, conversation: str, last_accessed_at: datetime) -> None:
    """Keep a conversation alive because it was read. The read succeeds even if this does not."""
    parts, ttl = view.parts, view.parts.config.short_term.ttl
    now = parts.clock()
    due = now - last_accessed_at >= timedelta(seconds=ttl / _RENEWALS_PER_TTL)
    if due and isinstance(view, Live) and not parts.recorder.is_diverted:
        draft = Draft(ConversationRead, {"conversation": conversation, "ttl": ttl})
        with contextlib.suppress(Unavailable):
            await parts.writer.append(stamp([draft], view.space, now))
