"""AlterUserScramCredentials: set or delete credentials, one for each user (KIP-554).

The salted password that the client sends would be enough to log in, so only keys derived from it are stored.
"""

import msgspec

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.broker.security.sasl import scram
from odradek.coordinator.controller.commands import SetExtras
from odradek.coordinator.controller.image import MetadataImage
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.alter_user_scram_credentials import (
    AlterUserScramCredentialsRequest,
    AlterUserScramCredentialsResponse,
    AlterUserScramCredentialsResult,
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)

Change = ScramCredentialDeletion | ScramCredentialUpsertion


@handles(AlterUserScramCredentialsRequest)
async def alter_user_scram_credentials(
    request: AlterUserScramCredentialsRequest, context: RequestContext
) -> AlterUserScramCredentialsResponse:
    changes: list[Change] = [*request.deletions, *request.upsertions]
    users = dict.fromkeys(change.name for change in changes)
    refusals: dict[str, Refusal] = {}
    accepted: dict[str, tuple[int, bytes | None]] = {}  # by user: the mechanism, and what to store
    try:
        context.require(Operation.ALTER, Resource.cluster(), explain=True)
        await context.services.controller.catch_up()
        async for change in YieldBudget().over(changes):
            try:
                if accepted.pop(change.name, None):
                    message = "A user credential cannot be altered twice in the same request"
                    raise Refusal(ErrorCode.DUPLICATE_RESOURCE, message)
                if change.name not in refusals:  # a user's first fault is the one reported
                    accepted[change.name] = change.mechanism, _value_to_store(change, context.broker.metadata.image)
            except Refusal as refusal:
                refusals[change.name] = refusal.with_traceback(None)
        sections: dict[str, dict[str, bytes | None]] = {}
        for user, (mechanism, value) in accepted.items():
            sections.setdefault(scram.section_of(mechanism), {})[user] = value
        for section, values in sections.items():
            await context.services.controller.submit(SetExtras(section, values))
    except Refusal as refusal:
        refusals = dict.fromkeys(users, refusal) | refusals
    return AlterUserScramCredentialsResponse(
        results=[_result(user, refusals.get(user)) async for user in YieldBudget().over(users)]
    )


def _value_to_store(change: Change, image: MetadataImage) -> bytes | None:
    if not change.name:
        raise Refusal(ErrorCode.UNACCEPTABLE_CREDENTIAL, "Username must not be empty")
    if change.mechanism not in scram.HASHES:
        raise Refusal(ErrorCode.UNSUPPORTED_SASL_MECHANISM, "Unknown SCRAM mechanism")
    if isinstance(change, ScramCredentialDeletion):
        if scram.stored_credential(image, change.mechanism, change.name) is None:
            raise Refusal(ErrorCode.RESOURCE_NOT_FOUND, "Attempt to delete a user credential that does not exist")
        return None
    if change.iterations < scram.MIN_ITERATIONS:
        raise Refusal(ErrorCode.UNACCEPTABLE_CREDENTIAL, "Too few iterations")
    if change.iterations > scram.MAX_ITERATIONS:
        raise Refusal(ErrorCode.UNACCEPTABLE_CREDENTIAL, "Too many iterations")
    if not change.salted_password:
        raise Refusal(ErrorCode.UNACCEPTABLE_CREDENTIAL, "The salted password must not be empty")
    credential = scram.make_credential(change.mechanism, change.salt, change.iterations, change.salted_password)
    return msgspec.msgpack.encode(credential)


def _result(user: str, refusal: Refusal | None) -> AlterUserScramCredentialsResult:
    if refusal is None:
        return AlterUserScramCredentialsResult(user=user, error_message=None)
    return AlterUserScramCredentialsResult(user=user, error_code=refusal.code, error_message=refusal.message)
