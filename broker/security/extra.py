"""The libraries of the extra `security`, which are loaded only when a setting calls for them."""

from importlib.util import find_spec

from odradek.broker.settings.setting import BadSetting


def require_library(module: str, purpose: str) -> None:
    """Raise BadSetting if a library is missing.

    It is called while settings are read, so that the start fails and not the first login.
    """
    if find_spec(module) is None:
        raise BadSetting(f"{purpose} needs more packages: pip install '.[security]' in Odradek's checkout")
