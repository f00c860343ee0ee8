def scan(
    body: bytes | bytearray | memoryview,
    count: int,
    base_timestamp: int,
    earliest: int,
    latest: int,
    needs_key: bool,
    max_offenders: int,
    max_headers: int,
    /,
) -> tuple[int, int, bool, list[tuple[int, int, int, bool]]]: ...
