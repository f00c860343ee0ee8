from odradek.wire.error_codes import error_codes
from odradek.wire.messages.fetch import FetchableTopicResponse, FetchResponse, PartitionData


def test_codes_are_found_at_every_depth_but_only_in_fields_that_the_version_has():
    partitions = [PartitionData(error_code=code) for code in (6, 0, 1, 6)]
    response = FetchResponse(error_code=70, responses=[FetchableTopicResponse(partitions=partitions)])
    assert list(error_codes(response)) == list(error_codes(response, 7)) == [70, 6, 1, 6]
    assert list(error_codes(response, 6)) == list(error_codes(response.responses[0])) == [6, 1, 6]
