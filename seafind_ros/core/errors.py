"""Faults in what the user gave. Each message is one line that names the cause."""


class SeafindError(Exception):
    """Printed by commands without a traceback."""


class SettingsError(SeafindError):
    """An unknown or impossible setting."""


class ModelError(SeafindError):
    """A model folder, backbone or execution provider that cannot be used."""


class DiveError(SeafindError):
    """A recording that cannot be read, or holds nothing to work on."""


class MessageError(SeafindError):
    """One sensor message or image that cannot be used."""


class BaselineError(SeafindError):
    """A sidescan baseline that cannot be used, or is of another place."""


class OutputError(SeafindError):
    """An output folder or stored result that cannot be used."""


class ContactError(SeafindError):
    """A request about a contact that cannot be met, or a report of one that is damaged."""
