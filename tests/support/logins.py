"""Logging a RawClient in, and the requests that say who may do what."""

import base64
import hashlib
import hmac

from odradek.broker.security.access import ResourceType
from odradek.broker.security.acls import PatternType, Permission
from odradek.wire.messages import alter_client_quotas as quotas
from odradek.wire.messages.alter_user_scram_credentials import ScramCredentialUpsertion
from odradek.wire.messages.create_acls import AclCreation, CreateAclsRequest
from odradek.wire.messages.delete_acls import DeleteAclsFilter, DeleteAclsRequest
from odradek.wire.messages.describe_acls import DescribeAclsRequest
from odradek.wire.messages.describe_user_scram_credentials import DescribeUserScramCredentialsRequest, UserName
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

HASHES = {1: "sha256", 2: "sha512"}


def plain(user, password, acts_as=""):
    return SaslAuthenticateRequest(auth_bytes=f"{acts_as}\0{user}\0{password}".encode())


def bearer(token, acts_as=""):
    return SaslAuthenticateRequest(auth_bytes=f"n,{acts_as},\x01auth=Bearer {token}\x01\x01".encode())


def greeted(address, mechanism, version=1):
    client = RawClient(address)
    assert client.request(SaslHandshakeRequest(mechanism=mechanism), version).error_code == 0
    return client


def logged_in(address, user, password):
    client = greeted(address, "PLAIN")
    assert client.request(plain(user, password)).error_code == 0
    return client


def scram_upsertion(user, password, mechanism=1, iterations=4096, salt=b"sixteen-byte-salt"):
    salted = hashlib.pbkdf2_hmac(HASHES.get(mechanism, "sha256"), password.encode(), salt, min(iterations, 5000))
    return ScramCredentialUpsertion(
        name=user, mechanism=mechanism, iterations=iterations, salt=salt, salted_password=salted
    )


def scram_final(first_bare, challenge, password, nonce_prefix=""):
    """The client's second message of SCRAM-SHA-256."""
    said = dict(part.split("=", 1) for part in challenge.decode().split(","))
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), base64.b64decode(said["s"]), int(said["i"]))
    key = hmac.digest(salted, b"Client Key", "sha256")
    signed = f"c=biws,r={nonce_prefix}{said['r']}"
    signature = hmac.digest(
        hashlib.sha256(key).digest(), f"{first_bare},{challenge.decode()},{signed}".encode(), "sha256"
    )
    return f"{signed},p=".encode() + base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))


def wait_for_scram_users(admin, user, count):
    request = DescribeUserScramCredentialsRequest(users=[UserName(name=user)])
    wait_until(lambda: len(admin.request(request).results[0].credential_infos) == count)


def acl(user, operation, name, kind=ResourceType.TOPIC, *, prefixed=False, deny=False, host="*"):
    return AclCreation(
        resource_type=kind,
        resource_name=name,
        resource_pattern_type=PatternType.PREFIXED if prefixed else PatternType.LITERAL,
        principal=f"User:{user}",
        host=host,
        operation=operation,
        permission_type=Permission.DENY if deny else Permission.ALLOW,
    )


def acl_filter(shape=DescribeAclsRequest, **fields):
    anything = {"resource_type_filter": 1, "pattern_type_filter": 1, "operation": 1, "permission_type": 1}
    anything |= dict.fromkeys(("resource_name_filter", "principal_filter", "host_filter"))
    return shape(**anything | fields)


def wait_for_acls(admin, count):
    """Kafka's broker learns of a change a moment after its controller has answered."""
    wait_until(lambda: sum(len(each.acls) for each in admin.request(acl_filter()).resources) == count)


def set_acls(admin, *acls):
    """These replace all that there are."""
    admin.request(DeleteAclsRequest(filters=[acl_filter(DeleteAclsFilter)]))
    wait_for_acls(admin, 0)
    if acls:
        assert {each.error_code for each in admin.request(CreateAclsRequest(creations=list(acls))).results} == {0}
        wait_for_acls(admin, len(acls))


def quota_entry(entity, **values):
    """`entity` is pairs, or a dict, of types and names. A value of None removes that quota."""
    pairs = entity.items() if isinstance(entity, dict) else entity
    return quotas.EntryData(
        entity=[quotas.EntityData(entity_type=kind, entity_name=name) for kind, name in pairs],
        ops=[quotas.OpData(key=key, value=value or 0.0, remove=value is None) for key, value in values.items()],
    )


def set_quota(admin, entity, **values):
    (result,) = admin.request(quotas.AlterClientQuotasRequest(entries=[quota_entry(entity, **values)])).entries
    assert result.error_code == 0, result.error_message
