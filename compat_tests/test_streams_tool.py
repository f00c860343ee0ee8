"""Kafka's streams-groups tool. The expected lines are what it prints on Kafka: check with --reference-kafka."""

from functools import partial

import pytest

from compat_tests.observer import unique
from compat_tests.reference import run_tool
from tests.support.streams import Coordinator, counting, set_group_settings
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain


def lines_of(address, group, source, *arguments):
    """The tool's lines, with single spaces and the names as they were before they were made unique."""
    text = run_tool("streams-groups", "--bootstrap-server", address, *arguments)
    text = text.replace(group, "app").replace(source, "orders")
    first, *rest = (" ".join(line.split()) for line in text.splitlines() if line.strip())
    return [first, *sorted(rest)]  # rows come in the order of a hash table


def test_it_describes_resets_and_deletes_a_group(server, observer):
    address, group, source = server.bootstrap_servers, unique("app"), observer.create_topic("orders", 2)
    changelog = f"{group}-counts-changelog"
    observer.write(source, [("k", "v")] * 3, partition=0)
    observer.commit(group, source, {0: 1})
    set_group_settings(address, group, standbys=1)

    def tool(*arguments):
        return lines_of(address, group, source, "--group", group, *arguments)

    with Coordinator(address, group, "client") as coordinator:
        first, second = (coordinator.thread(name, counting(source, changelog)) for name in "ab")
        first.join()
        coordinator.settle(first)
        second.join()
        coordinator.settle(first, second)
        assert tool("--describe", "--members", "--verbose") == [
            "GROUP TARGET-ASSIGNMENT-EPOCH TOPOLOGY-EPOCH MEMBER MEMBER-PROTOCOL MEMBER-EPOCH PROCESS CLIENT-ID "
            "ASSIGNMENTS",
            "app 4 0 a streams 4 a client ACTIVE: 0:[0]; STANDBY: 0:[1]; TARGET-ACTIVE: 0:[0]; TARGET-STANDBY: 0:[1];",
            "app 4 0 b streams 4 b client ACTIVE: 0:[1]; STANDBY: 0:[0]; TARGET-ACTIVE: 0:[1]; TARGET-STANDBY: 0:[0];",
        ]
        assert tool("--describe", "--verbose") == [
            "GROUP TOPIC PARTITION CURRENT-OFFSET LEADER-EPOCH LOG-END-OFFSET OFFSET-LAG",
            "app orders 0 1 - 3 2",
            "app orders 1 - - 0 0",
        ]
        assert tool("--describe", "--state", "--verbose")[1].endswith(") sticky Stable 4 4 2")
        for thread in (first, second):
            thread.beat(member_epoch=-1)

    assert tool("--reset-offsets", "--all-input-topics", "--to-latest", "--execute")[1:] == ["app orders 0 3"]
    assert observer.committed(group, source) == {0: 3}
    assert tool("--delete", "--delete-all-internal-topics") == [
        "Deletion of requested streams groups ('app') was successful.",
        "Deletion of associated internal topics of the streams groups ('app') was successful.",
    ]
    wait_until(lambda: changelog not in observer.topics())


@pytest.mark.soak
def test_it_lists_a_group_and_deletes_its_offsets(server, observer):
    address, group, source = server.bootstrap_servers, unique("app"), observer.create_topic("orders", 2)
    tool = partial(lines_of, address, group, source)
    observer.commit(group, source, {0: 0})
    set_group_settings(address, group)
    with Coordinator(address, group) as coordinator:
        thread = coordinator.thread("a", counting(source, f"{group}-counts-changelog"))
        thread.join()
        coordinator.settle(thread)
        assert {"GROUP STATE", "app Stable"} <= set(tool("--list", "--state"))
        thread.beat(member_epoch=-1)
    assert tool("--delete-offsets", "--group", group, "--all-input-topics") == [
        "Request succeeded for deleting offsets from group app.",
        "TOPIC PARTITION STATUS",
        "orders 0 Successful",
    ]
    assert observer.committed(group, source) == {}
