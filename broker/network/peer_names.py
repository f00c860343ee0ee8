"""The client id of a broker, by which fault rules, the journal and metrics tell its requests from a client's.

The name must be one that no application would choose. It grants nothing: rights come from the principal.
"""

_PREFIX = "__odradek_broker_"


def client_id_of(broker_id: int) -> str:
    return f"{_PREFIX}{broker_id}"


def is_a_broker(client_id: str | None) -> bool:
    return client_id is not None and client_id.startswith(_PREFIX)
