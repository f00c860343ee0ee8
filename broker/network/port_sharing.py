"""How systems differ in what they let sockets do with one port."""

import sys
from typing import NamedTuple


class PortRules(NamedTuple):
    lets_addresses_overlap: bool
    """One program may bind 127.0.0.1 while another listens on all addresses, and then takes its loopback clients."""
    drops_unless_listening: bool
    """A connection to a port that is bound and not listening gets no answer, where others refuse it."""


LINUX = PortRules(lets_addresses_overlap=False, drops_unless_listening=False)
MACOS = PortRules(lets_addresses_overlap=True, drops_unless_listening=True)
WINDOWS = PortRules(lets_addresses_overlap=True, drops_unless_listening=False)
OF_THIS_SYSTEM = {"linux": LINUX, "win32": WINDOWS}.get(sys.platform, MACOS)  # the BSDs are as macOS
