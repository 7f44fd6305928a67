"""The errors that a user can act on. The command line prints them without a traceback."""


class TurnsenseError(Exception):
    """Says what was expected, what was found and what to do."""


class InputError(TurnsenseError, ValueError):
    """A file, a dialogue or an option is not what it should be."""


class ModelError(TurnsenseError):
    """A model or an encoder is missing, damaged or of a kind that this release cannot use."""
