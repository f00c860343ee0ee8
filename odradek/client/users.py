"""SCRAM users (KIP-554). The client salts a password itself, so no broker ever sees it."""

import hashlib
import secrets
from collections.abc import Sequence

from odradek.broker.security.sasl.scram import HASHES, MAX_ITERATIONS, MIN_ITERATIONS, NUMBERS
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, check
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_user_scram_credentials import (
    AlterUserScramCredentialsRequest,
    AlterUserScramCredentialsResponse,
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)
from odradek.wire.messages.describe_user_scram_credentials import (
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
    UserName,
)

MECHANISMS = tuple(NUMBERS)

_NAMES = {number: name for name, number in NUMBERS.items()}
_SALT_BYTES = 24


async def list_users(cluster: ClusterClient, names: Sequence[str] = ()) -> dict[str, dict[str, int]]:
    """The iterations of each mechanism of these users, or of all. Leaves out a user who has no credential."""

    def read(response: DescribeUserScramCredentialsResponse) -> dict[str, dict[str, int]]:
        check(response.error_code, "listing users", response.error_message)
        users = {}
        for result in sorted(response.results, key=lambda result: result.user):
            if result.error_code != ErrorCode.RESOURCE_NOT_FOUND:
                check(result.error_code, f"user {result.user!r}", result.error_message)
                found = sorted((one.mechanism, one.iterations) for one in result.credential_infos)
                users[result.user] = {_NAMES.get(number, "UNKNOWN"): iterations for number, iterations in found}
        return users

    request = DescribeUserScramCredentialsRequest(users=[UserName(name=name) for name in names] or None)
    return await cluster.at_controller(request, read)


async def set_password(
    cluster: ClusterClient, name: str, password: str, mechanism: str, iterations: int = MIN_ITERATIONS
) -> None:
    """Create or replace a user's credential for one mechanism. A request may name a user only once."""
    if not password:
        raise Failure(f"user {name!r}: the password is empty")
    if not MIN_ITERATIONS <= iterations <= MAX_ITERATIONS:
        raise Failure(f"user {name!r}: expected {MIN_ITERATIONS} to {MAX_ITERATIONS} iterations")
    number, salt = _number_of(mechanism), secrets.token_bytes(_SALT_BYTES)
    salted = hashlib.pbkdf2_hmac(HASHES[number], password.encode(errors="surrogateescape"), salt, iterations)
    credential = ScramCredentialUpsertion(
        name=name, mechanism=number, iterations=iterations, salt=salt, salted_password=salted
    )
    await _alter(cluster, AlterUserScramCredentialsRequest(upsertions=[credential]))


async def delete_credential(cluster: ClusterClient, name: str, mechanism: str) -> None:
    deletion = ScramCredentialDeletion(name=name, mechanism=_number_of(mechanism))
    await _alter(cluster, AlterUserScramCredentialsRequest(deletions=[deletion]))


def _number_of(mechanism: str) -> int:
    if mechanism not in NUMBERS:
        raise Failure(f"the mechanism is {mechanism!r}: expected {' or '.join(MECHANISMS)}")
    return NUMBERS[mechanism]


async def _alter(cluster: ClusterClient, request: AlterUserScramCredentialsRequest) -> None:
    def read(response: AlterUserScramCredentialsResponse) -> None:
        for result in response.results:
            check(result.error_code, f"user {result.user!r}", result.error_message)

    await cluster.at_controller(request, read)
