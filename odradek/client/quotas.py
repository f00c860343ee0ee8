"""The quotas of users, client ids and addresses (KIP-546)."""

from collections.abc import Mapping

from odradek.broker.requests.quotas.entities import Entity
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import check
from odradek.wire.messages.alter_client_quotas import (
    AlterClientQuotasRequest,
    AlterClientQuotasResponse,
    EntityData,
    EntryData,
    OpData,
)
from odradek.wire.messages.describe_client_quotas import DescribeClientQuotasRequest, DescribeClientQuotasResponse


async def list_quotas(cluster: ClusterClient) -> dict[Entity, dict[str, float]]:
    """The quotas of every entity that has any. An entity is (type, name) pairs, and the name None is the default."""

    def read(response: DescribeClientQuotasResponse) -> dict[Entity, dict[str, float]]:
        check(response.error_code, "listing quotas", response.error_message)
        found = {
            tuple(sorted({part.entity_type: part.entity_name for part in entry.entity}.items())): entry.values
            for entry in response.entries or ()
        }
        in_order = sorted(found, key=lambda entity: [(kind, name or "") for kind, name in entity])
        return {entity: dict(sorted((one.key, one.value) for one in found[entity])) for entity in in_order}

    return await cluster.at_controller(DescribeClientQuotasRequest(), read)


async def alter_quotas(cluster: ClusterClient, entity: Entity, changes: Mapping[str, float | None]) -> None:
    """Change one entity's quotas. None removes one."""

    def read(response: AlterClientQuotasResponse) -> None:
        for entry in response.entries:
            check(entry.error_code, entity_text(entity), entry.error_message)

    entry = EntryData(
        entity=[EntityData(entity_type=kind, entity_name=name) for kind, name in entity],
        ops=[OpData(key=key, value=value or 0.0, remove=value is None) for key, value in changes.items()],
    )
    await cluster.at_controller(AlterClientQuotasRequest(entries=[entry]), read)


def entity_text(entity: Entity) -> str:
    parts = (f"the default {kind}" if name is None else f"{kind} {name!r}" for kind, name in reversed(entity))
    return " with ".join(parts)
