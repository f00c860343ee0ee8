"""The requests of delegation tokens, and logging in with one."""

import base64

from odradek.wire.messages.create_delegation_token import CreatableRenewers, CreateDelegationTokenRequest
from odradek.wire.messages.describe_delegation_token import DescribeDelegationTokenOwner, DescribeDelegationTokenRequest
from odradek.wire.messages.expire_delegation_token import ExpireDelegationTokenRequest
from odradek.wire.messages.renew_delegation_token import RenewDelegationTokenRequest
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from tests.support.logins import scram_final


def creation(owner="", renewers=(), lifetime_ms=-1, owner_type="User", renewer_type="User"):
    return CreateDelegationTokenRequest(
        owner_principal_type=owner_type,
        owner_principal_name=owner,
        renewers=[CreatableRenewers(principal_type=renewer_type, principal_name=name) for name in renewers],
        max_lifetime_ms=lifetime_ms,
    )


def renewal(token, period_ms=-1):
    return RenewDelegationTokenRequest(hmac=token.hmac, renew_period_ms=period_ms)


def expiry(token, period_ms=-1):
    return ExpireDelegationTokenRequest(hmac=token.hmac, expiry_time_period_ms=period_ms)


def description(owners=None):
    named = owners and [DescribeDelegationTokenOwner(principal_type="User", principal_name=name) for name in owners]
    return DescribeDelegationTokenRequest(owners=named)


def tokens_seen_by(client, owners=None):
    return {token.token_id: token for token in client.request(description(owners)).tokens}


def password_of(token):
    return base64.b64encode(token.hmac).decode()


def log_in_with(client, token, password=None, extension=",tokenauth=true"):
    """Go through SCRAM-SHA-256 after the handshake, and return the last response."""
    bare = f"n={token.token_id},r=abc{extension}"
    first = client.request(SaslAuthenticateRequest(auth_bytes=f"n,,{bare}".encode()))
    if first.error_code:
        return first
    final = scram_final(bare, first.auth_bytes, password or password_of(token))
    return client.request(SaslAuthenticateRequest(auth_bytes=final))
