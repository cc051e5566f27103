"""The enrichers of one memory, and waiting for them."""

import time
import warnings
from collections.abc import Sequence

from mnemolog.client.config import MemoryConfig
from mnemolog.client.wiring.parts import Parts
from mnemolog.drivers.replaced import Replaced
from mnemolog.errors import (
    CorruptData,
    MnemologError,
    MnemologWarning,
    ModelUnavailable,
    ProjectionBehind,
)
from mnemolog.models.external import ExternalMemory
from mnemolog.workers.enrichers.base import Enricher, Host
from mnemolog.workers.enrichers.external import ExternalEnricher
from mnemolog.workers.enrichers.facts import FactEnricher
from mnemolog.workers.enrichers.profile.enricher import ProfileEnricher
from mnemolog.workers.enrichers.spending import Metered
from mnemolog.workers.enrichers.summaries import SummaryEnricher
from mnemolog.workers.rebuild import Progress
from mnemolog.workers.runtime import Runtime

# How long a worker elsewhere has to retry, before its last error is taken to stand.
_RETRY_SECONDS = 10.0


def enrichers(
    config: MemoryConfig,
    host: Host,
    parts: Parts,
    chat: Metered | None,
    external: ExternalMemory | None,
) -> dict[str, Enricher]:
    """Those that are turned on, and whose tier is."""
    tiers = parts.projectors
    made: list[Enricher] = []
    if config.facts.enabled and (tier := tiers.get("semantic")):
        made.append(FactEnricher(host, tier, chat, single_valued=config.facts.single_valued))
    if config.summaries.enabled and (tier := tiers.get("long_term")):
        messages, tokens = config.short_term.max_messages, config.short_term.token_budget
        made.append(SummaryEnricher(host, tier, chat, messages=messages, tokens=tokens))
    if config.profile.enabled and {"long_term", "keywords"} <= tiers.keys():
        made.append(ProfileEnricher(host, tiers["long_term"], tiers["keywords"], parts.embeddings))
    if external and config.external.save and (tier := tiers.get("long_term")):
        made.append(ExternalEnricher(host, tier, external))
    return {enricher.name: enricher for enricher in made}


class EnricherWaiter:
    def __init__(self, runtime: Runtime, timeout: float) -> None:
        self._runtime = runtime
        self._timeout = timeout
        self._warned: set[str] = set()

    async def drain(
        self, enricher: Enricher, heads: Sequence[int], progress: Progress | None = None
    ) -> bool:
        """Wait for as long as it is getting on. If it lacks its model, warn and return False."""
        try:
            for partition, head in enumerate(heads):
                await self.follow(enricher, partition, head, progress)
        except (ModelUnavailable, ProjectionBehind) as reason:
            if not enricher.is_slow:
                raise
            if enricher.name not in self._warned:
                self._warned.add(enricher.name)
                message = f"The {enricher.name} worker will go on later; nothing is lost. {reason}"
                warnings.warn(message, MnemologWarning, stacklevel=1)
            return False
        return True

    async def follow(
        self, enricher: Enricher, partition: int, position: int, progress: Progress | None = None
    ) -> None:
        first = place = await enricher.place(partition)
        began = moved = time.monotonic()
        last = None
        while place.position < position:
            now, signs = time.monotonic(), (place, await enricher.pulse(partition))
            if signs != last or self._runtime.is_working(enricher.name):
                last, moved = signs, now
            if place.error and (place.failures != first.failures or now - moved > _RETRY_SECONDS):
                raise ModelUnavailable(place.error)
            if now - moved >= self._timeout:
                raise _behind(enricher, position, place.position, place.error)
            try:
                await self._runtime.nudge(enricher.name, now - began, self._timeout)
            except (ModelUnavailable, CorruptData):
                raise
            except Replaced:  # Its tier starts again from nothing, and so does it.
                pass
            except MnemologError as error:
                raise _behind(enricher, position, place.position, str(error)) from error
            place = await enricher.place(partition)
            if progress:
                total = position - first.position
                progress(enricher.name, min(place.position - first.position, total), total)


def _behind(enricher: Enricher, wanted: int, reached: int, cause: str | None) -> ProjectionBehind:
    return ProjectionBehind(
        f"The log is at position {wanted}, but the {enricher.name} worker has only reached "
        f"{reached}. The writes are safe, so do not save again. "
        + (cause or f"Check that `mnemolog worker {enricher.name}` is running.")
    )
