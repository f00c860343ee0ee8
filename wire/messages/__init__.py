"""One file per API, with its request and response. Names, types and versions are the protocol's."""
