"""The error tree. There is one class for each thing that a caller must do next.

A message says what happened, whether the write is safe, and what to do. It carries ids and
positions, never memory text or secrets.
"""


class MnemologError(Exception):
    """The base of every error that mnemolog raises."""


class InvalidInput(MnemologError):
    """An argument was refused and nothing was written. Correct it and call again."""


class LimitExceeded(InvalidInput):
    """The input is past a stated limit. Split or shorten it."""


class UnreadableFile(InvalidInput):
    """A file, or a row in it, is malformed or ambiguous. The message gives the line."""


class BudgetExceeded(InvalidInput):
    """What must be in a context does not fit. Raise the budget or choose another window."""


class SpaceMoved(InvalidInput):
    """The space was written to after `if_at`, and nothing was changed. Look again first."""


class NotFound(MnemologError):
    """The thing named does not exist, and nothing was written."""


class ReadOnlyView(MnemologError):
    """A write was asked of a view of the past. Write to the space itself."""


class MemoryClosed(MnemologError):
    """The memory was closed, or was opened in another process. Open a new one."""


class ConfigError(MnemologError):
    """A setting is wrong, or an extra is not installed."""


class TierDisabled(ConfigError):
    """The tier is turned off in the settings."""


class EmbedderChanged(ConfigError):
    """The stored vectors were made by another model. Rebuild them, or set that model again."""


class ProjectionBehind(MnemologError):
    """The write is safe in the log, but a tier has not applied it yet. Repeat the read."""


class SpaceParked(MnemologError):
    """A tier could not apply one of this space's events. Retry it, revert it or erase it."""


class Unavailable(MnemologError):
    """An outage. The same call may work later."""


class StoreUnavailable(Unavailable):
    """The log or a store cannot be reached, is locked or is full."""


class ModelUnavailable(Unavailable):
    """A model cannot be loaded or does not answer."""


class SaveUncertain(Unavailable):
    """The log did not confirm a write, which may still land. Repeat it with the same id."""


class CorruptData(MnemologError):
    """Stored data is damaged. The message names the way to restore it."""


class FormatTooNew(MnemologError):
    """A newer release wrote this data. Upgrade mnemolog."""


class MnemologWarning(UserWarning):
    """Work goes on with less, such as keyword search alone. The message says why."""
