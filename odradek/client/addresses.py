"""Bootstrap addresses, as people write them."""

import re

Address = tuple[str, int]

DEFAULT_PORT = 9092
_ADDRESS = re.compile(r"(?:\w+://)?(?:\[(?P<v6>[^\]\s]+)\]|(?P<host>[^:/\[\]\s]+))(?::(?P<port>[0-9]{1,5}))?/?")


def parse_addresses(text: str) -> list[Address]:
    """Parse "host:port,host". A listener's name may come first, and the port is optional. Raises ValueError."""
    addresses = []
    for part in filter(None, map(str.strip, text.split(","))):
        found = _ADDRESS.fullmatch(part)
        if not found or not 0 < (port := int(found["port"] or DEFAULT_PORT)) < 65536:
            raise ValueError(f"expected HOST:PORT, or [ADDRESS]:PORT for IPv6, got {part!r}")
        if part.isdigit():
            raise ValueError(f"expected HOST:PORT, such as localhost:{part}, got {part!r}")
        addresses.append((found["v6"] or found["host"], port))
    if not addresses:
        raise ValueError("expected HOST:PORT")
    return list(dict.fromkeys(addresses))


def address_text(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
