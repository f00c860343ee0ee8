"""Commands on the life of brokers and on the links between them."""

from odradek.broker.hosting.host import Host
from odradek.broker.settings.review import Entry, review
from odradek.commands.cluster import (
    AddBroker,
    BrokerDescription,
    ClusterDescription,
    CutOff,
    DescribeCluster,
    Heal,
    KillBroker,
    LoseUnsyncedData,
    StallFollower,
    StartBroker,
    StopBroker,
)
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.harness import Harness


@performs(DescribeCluster)
async def describe_cluster(command: DescribeCluster, harness: Harness) -> ClusterDescription:
    host = harness.host
    controller = None
    if host.nodes():
        controller = host.best_informed().metadata.image.controller_id
        # The metadata goes on naming a dead controller until the next one is elected.
        if controller < 0 or (controller in host.brokers and host.brokers[controller].node is None):
            controller = None
    return ClusterDescription(
        cluster_id=host.cluster_id,
        bootstrap_servers=host.bootstrap_servers,
        data_dir=str(host.options.path),
        controller=controller,
        brokers=[_describe(host, broker_id) for broker_id in host.brokers],
        schema_registry_url=harness.registry_environment.get("SCHEMA_REGISTRY_URL"),
    )


def _describe(host: Host, broker_id: int) -> BrokerDescription:
    hosted = host.hosted(broker_id)
    return BrokerDescription(
        id=broker_id, address=hosted.address, log_dir=str(hosted.broker.folder_path), running=hosted.node is not None
    )


@performs(AddBroker)
async def add_broker(command: AddBroker, harness: Harness) -> BrokerDescription:
    review(Entry(name, text) for name, text in {**harness.host.options.config, **command.config}.items())
    return _describe(harness.host, await harness.add_broker(command.config))


@performs(StartBroker)
async def start_broker(command: StartBroker, harness: Harness) -> None:
    await harness.start_broker(command.broker)


@performs(StopBroker)
async def stop_broker(command: StopBroker, harness: Harness) -> None:
    await harness.stop_broker(command.broker)


@performs(KillBroker)
async def kill_broker(command: KillBroker, harness: Harness) -> None:
    await harness.kill_broker(command.broker)


@performs(LoseUnsyncedData)
async def lose_unsynced_data(command: LoseUnsyncedData, harness: Harness) -> None:
    hosted = harness.host.hosted(command.broker)
    await harness.kill_broker(command.broker)
    async with hosted.lock:
        if hosted.broker.node is not None:
            raise CommandFailed(f"broker {command.broker} was started again before its data could be dropped")
        if log_dir := harness.stopped_log_dirs.get(command.broker):
            log_dir.lose_unsynced()


@performs(StallFollower)
async def stall_follower(command: StallFollower, harness: Harness) -> None:
    node = harness.host.hosted(command.broker).node
    if node is None:
        raise CommandFailed(f"broker {command.broker} is not running")
    fetchers = node.replicas.fetchers
    (fetchers.stall if command.stalled else fetchers.resume)(command.topic, command.index)


@performs(CutOff)
async def cut_off(command: CutOff, harness: Harness) -> None:
    host = harness.host
    one_side = command.brokers
    other_side = command.others
    if other_side is None:
        other_side = [broker_id for broker_id in host.brokers if broker_id not in one_side]
    for broker_id in (*one_side, *other_side):
        host.hosted(broker_id)
    if not one_side or not other_side or set(one_side) & set(other_side):
        raise CommandFailed(f"a cut needs two sides with no broker on both, not {one_side} and {other_side}")
    for node in host.nodes():
        for unreachable in other_side if node.id in one_side else one_side if node.id in other_side else ():
            node.peers.cut(unreachable)
    # The store is still within everybody's reach. In a real split, only the larger side could have the controller.
    smaller = min(one_side, other_side, key=len)
    for node in host.nodes():
        if node.id in smaller:
            node.election.stand_aside(True)


@performs(Heal)
async def heal(command: Heal, harness: Harness) -> None:
    harness.heal()
