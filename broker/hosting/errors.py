"""The one error that a host shows its user."""

from contextlib import AbstractContextManager

from odradek.broker.hosting.data_folder import FolderRefused
from odradek.broker.hosting.grouped_errors import first_raised_as
from odradek.broker.hosting.ports import PortRefused
from odradek.broker.metadata.store import StoreError
from odradek.broker.settings.setting import BadSetting
from odradek.storage.log_dir import LogDirUnusable


class HostError(Exception):
    """A host, or one of its brokers, cannot do what was asked. The message is one line, meant for the user."""


def as_host_error() -> AbstractContextManager[None]:
    """Raise one HostError for failures that come with an explanation, however many nurseries have wrapped them."""
    explained = (HostError, BadSetting, PortRefused, FolderRefused, LogDirUnusable, StoreError)
    return first_raised_as(explained, lambda error: HostError(str(error)))
