"""Which denials carry a message, as the differential test found them on Kafka 4.4."""

from compat_tests.differential.script import Step, values_of
from compat_tests.differential.setups import SETUPS, running_odradek
from compat_tests.differential.side import Side


def test_a_denial_on_the_cluster_has_a_message_but_for_a_brokers_settings():
    def denied(api, version, **body):
        side.send(step := Step(1, api, version, body, user="bob"))
        return values_of(side.receive(step), "error_code", "error_message")

    with running_odradek(SETUPS["authorizer"]) as target:
        side = Side(target, "denials-", 0)
        assert denied("FindCoordinator", 6, key_type=2, coordinator_keys=["@x"]) == [31, "(text)"]
        for resource_type, message in ((16, "(text)"), (4, None)):
            resources = [{"resource_type": resource_type, "resource_name": "1"}]
            assert denied("IncrementalAlterConfigs", 1, resources=resources) == [31, message]
        side.close()
