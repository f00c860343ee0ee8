"""DescribeUserScramCredentials: which mechanisms users have credentials for. Salts and keys are never told."""

from collections import Counter

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.broker.security.sasl.scram import HASHES, section_of, stored_credential
from odradek.broker.settings.setting import MAX_QUOTED
from odradek.coordinator.controller.image import MetadataImage
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_user_scram_credentials import (
    CredentialInfo,
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
    DescribeUserScramCredentialsResult,
)


@handles(DescribeUserScramCredentialsRequest)
async def describe_user_scram_credentials(
    request: DescribeUserScramCredentialsRequest, context: RequestContext
) -> DescribeUserScramCredentialsResponse:
    asked = [user.name for user in request.users or ()]
    if not context.allows(Operation.DESCRIBE, Resource.cluster()):
        code = ErrorCode.CLUSTER_AUTHORIZATION_FAILED
        results = [DescribeUserScramCredentialsResult(error_code=code, error_message=None) for _ in asked]
        return DescribeUserScramCredentialsResponse(error_code=code, error_message=None, results=results)
    image = context.broker.metadata.image
    everyone = (user for number in HASHES for user in image.extras.get(section_of(number), {}))
    times_asked = Counter(asked) or dict.fromkeys(everyone, 1)
    return DescribeUserScramCredentialsResponse(
        results=[_describe(image, *pair) async for pair in YieldBudget().over(times_asked.items())]
    )


def _describe(image: MetadataImage, user: str, times_asked: int) -> DescribeUserScramCredentialsResult:
    infos = [
        CredentialInfo(mechanism=number, iterations=credential.iterations)
        for number in HASHES
        if (credential := stored_credential(image, number, user))
    ]
    if times_asked > 1:
        code = ErrorCode.DUPLICATE_RESOURCE
        message = "Cannot describe SCRAM credentials for the same user twice in a single request"
    elif not infos:
        code, message = ErrorCode.RESOURCE_NOT_FOUND, "Attempt to describe a user credential that does not exist"
    else:
        return DescribeUserScramCredentialsResult(user=user, credential_infos=infos)
    return DescribeUserScramCredentialsResult(
        user=user, error_code=code, error_message=f"{message}: {user[:MAX_QUOTED]}"
    )
