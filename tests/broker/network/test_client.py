from odradek.wire.messages.api_versions import ApiVersionsRequest, ApiVersionsResponse
from odradek.wire.messages.metadata import MetadataRequest, MetadataResponse
from odradek.wire.messages.produce import ProduceRequest
from tests.support.inside import inside


async def test_a_client_pipelines_requests_and_awaits_no_response_to_acks_0():
    async with inside() as broker:
        with await broker.connect() as client:
            await client.send(MetadataRequest(topics=[]), 12)
            await client.send(ProduceRequest(acks=0), 9, is_answered=False)
            await client.send(ApiVersionsRequest(), 0)
            assert len(client.in_flight) == 2
            assert [type(await client.receive()) for _ in range(2)] == [MetadataResponse, ApiVersionsResponse]
            assert (await client.request(ApiVersionsRequest(), 0)).error_code == 0
