"""What kafka-reassign-partitions.sh prints."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from odradek.cli.tools.like_kafka.java import hash_order, joined, put
from odradek.cli.tools.reassignment_file import Plan, plan_document
from odradek.cli.tools.terminal import Row, json_lines
from odradek.client.cluster_client import ClusterClient
from odradek.client.log_dirs import Replica, Stored, find_replicas
from odradek.client.reassignments import Moves
from odradek.client.topic_partition import TopicPartition


def _name(tp: TopicPartition) -> str:
    return f"{tp.topic}-{tp.partition}"


def _names(partitions: Iterable[TopicPartition]) -> str:
    return joined(map(_name, sorted(partitions)))


def _plural(things: Collection[object]) -> str:
    return "s" * (len(things) != 1)


def _plan_line(plan: Plan, stored: Mapping[Replica, Stored]) -> str:
    document = plan_document(dict(sorted(plan.items())))
    for move in document["partitions"]:
        replicas = [Replica(TopicPartition(move["topic"], move["partition"]), broker) for broker in move["replicas"]]
        move["log_dirs"] = [stored[replica].folder if replica in stored else "any" for replica in replicas]
    return json_lines([document]).decode()


async def _current_line(cluster: ClusterClient, now: Plan) -> str:
    return _plan_line(now, await find_replicas(cluster, (Replica(tp, one) for tp, own in now.items() for one in own)))


async def print_proposal(cluster: ClusterClient, now: Plan, plan: Plan) -> None:
    put(f"Current partition replica assignment\n{await _current_line(cluster, now)}\n")
    put(f"Proposed partition reassignment configuration\n{_plan_line(plan, {})}")


def print_busy() -> None:
    put(
        "Cannot execute because there is an existing partition assignment.  Use --additional to override this and "
        "create a new partition assignment in addition to the existing one. The --additional flag can also be used to "
        "change the throttle by resubmitting the current reassignment.\n"
    )


async def print_rollback(cluster: ClusterClient, now: Plan, throttle: int | None) -> None:
    put(f"Current partition replica assignment\n\n{await _current_line(cluster, now)}\n")
    put("Save this to use as the --reassignment-json-file option during rollback\n")
    if throttle is not None:
        put(
            "Warning: You must run --verify periodically, until the reassignment completes, to ensure the throttle is "
            f"removed.\nThe inter-broker throttle limit was set to {throttle} B/s\n"
        )


def print_started(plan: Plan, folders: Mapping[Replica, str]) -> None:
    put(f"Successfully started partition reassignment{_plural(plan)} for {_names(plan)}\n")
    for (tp, broker), folder in _by_broker(folders):
        put(f"Successfully started moving log directory to {folder} for replica {_name(tp)} with broker {broker} \n")


def _by_broker(folders: Mapping[Replica, str]) -> list[tuple[Replica, str]]:
    return sorted(folders.items(), key=lambda pair: (pair[0].broker, pair[0].tp))


def print_states(rows: Sequence[Row], folders: Mapping[Replica, str], stored: Mapping[Replica, Stored]) -> None:
    lines = ["Status of partition reassignment:"]
    for row in sorted(rows, key=lambda row: (row["topic"], row["partition"])):
        name = f"{row['topic']}-{row['partition']}"
        if row["state"] == "moving":
            lines.append(f"Reassignment of partition {name} is still in progress.")
        elif row["replicas"] == row["wanted"]:
            lines.append(f"Reassignment of partition {name} is completed.")
        else:
            sets = f"{joined(row['replicas'])} rather than {joined(row['wanted'])}"
            lines.append(f"There is no active reassignment of partition {name}, but replica set is {sets}.")
    lines += [_folder_state(replica, folder, stored.get(replica)) for replica, folder in _by_broker(folders)] or [""]
    put("".join(f"{line}\n" for line in lines))


def _folder_state(replica: Replica, wanted: str, stored: Stored | None) -> str:
    name, broker = _name(replica.tp), replica.broker
    if stored is None:
        return f"Partition {name} cannot be found in any live log directory on broker {broker}."
    if stored.next_folder == wanted:
        return f"Reassignment of replica {name}-{broker} is still in progress."
    if stored.next_folder:
        return (
            f"Partition {name} on broker {broker} is being moved to log dir {stored.next_folder} instead of {wanted}."
        )
    if stored.folder != wanted:
        return f"Partition {name} on broker {broker} is not being moved from log dir {stored.folder} to {wanted}."
    return f"Reassignment of replica {name}-{broker} completed successfully."


def print_cleared(brokers: Collection[int], topics: Collection[str]) -> None:
    put(f"Clearing broker-level throttles on broker{_plural(brokers)} {joined(sorted(brokers))}\n")
    put(f"Clearing topic-level throttles on topic{_plural(topics)} {joined(hash_order(topics))}\n")


def print_cancelled(partitions: Collection[TopicPartition], has_folder_moves: bool) -> None:
    if partitions:
        put(f"Successfully cancelled partition reassignment{_plural(partitions)} for: {_names(partitions)}\n")
    else:
        put("None of the specified partition reassignments are active.\n")
    if not has_folder_moves:
        put("None of the specified partition moves are active.")


def print_moves(moves: Moves) -> None:
    put("Current partition reassignments:\n" if moves else "No partition reassignments found.\n")
    for tp, move in sorted(moves.items()):
        parts = {"replicas": move.replicas, "adding": move.adding_replicas, "removing": move.removing_replicas}
        put(f"{_name(tp)}: " + " ".join(f"{label}: {joined(ids)}." for label, ids in parts.items() if ids) + "\n")
