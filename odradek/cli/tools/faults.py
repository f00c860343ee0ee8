"""`odradek faults`: makes a running Odradek misbehave, through its HTTP port."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click
import msgspec

from odradek.broker.settings.text import require_decodable
from odradek.cli.tools.flags import json_option
from odradek.cli.tools.running import ending_cleanly
from odradek.cli.tools.terminal import counted, say, say_json, show
from odradek.cli.tools.user_files import read_text
from odradek.client.errors import Failure, Unreachable
from odradek.cluster.errors import ClusterError
from odradek.cluster.operation import Channel, Operation
from odradek.cluster.running_server import RunningServer
from odradek.commands import cluster
from odradek.commands import faults as rules
from odradek.commands.base import Command

R = TypeVar("R")


class _Server:
    def __init__(self, url: str, token: str | None, as_json: bool) -> None:
        self._channel, self.as_json = Channel(RunningServer(url, token), 0), as_json
        try:
            self.ask(cluster.DescribeCluster())
        except ClusterError as error:
            raise (Unreachable if str(error).startswith("no answer") else Failure)(str(error)) from None

    def ask(self, command: Command[R]) -> R:
        return Operation(self._channel.ask)(command)

    def report(self, result: object, text: str) -> None:
        if self.as_json:
            say_json(result)
        else:
            say(text)


def _with_server(work: Callable[..., None]) -> Callable[..., None]:
    """Turns a function that takes a `_Server` and flags into a command's callback."""

    @functools.wraps(work)
    def callback(url: str | None, token_file: str | None, as_json: bool, **flags: Any) -> None:
        with ending_cleanly():
            try:
                work(_Server(*_address(url, token_file), as_json), **flags)
            except ClusterError as error:
                raise Failure(str(error)) from None

    json_option(callback)
    click.option("--token-file", metavar="FILE", help="The server's --http-token-file. Default: $ODRADEK_TOKEN.")(
        callback
    )
    return click.option("--url", metavar="URL", help="The server's HTTP address. Default: $ODRADEK_URL.")(callback)


def _address(url: str | None, token_file: str | None) -> tuple[str, str | None]:
    """A token in the environment goes only to the server that the environment names, if it names one."""
    named = os.environ.get("ODRADEK_URL")
    if not (url := named if url is None else url):
        raise click.UsageError("Give --url, the address of an `odradek serve --http-port N`, or set ODRADEK_URL.")
    if token_file is not None:
        try:
            return url, require_decodable(read_text(token_file)).strip()
        except UnicodeError as error:
            raise Failure(f"{token_file} {error}") from None
    is_named = not named or RunningServer(named, None).url == RunningServer(url, None).url
    return url, os.environ.get("ODRADEK_TOKEN") or None if is_named else None


@click.group()
def faults() -> None:
    """Fail requests and brokers of a running Odradek.

    It needs `serve --http-port`, and with a data folder that lasts, --allow-test-controls.
    """


@faults.command()
@click.argument("apis", metavar="[API]...", nargs=-1)
@click.option("--broker", type=int, metavar="ID", help="Only requests to this broker.")
@click.option("--client-id", metavar="ID", help="Only those of these clients.")
@click.option("--topic", "-t", metavar="TOPIC", help="Only those that name this topic.")
@click.option("--partition", "-p", type=int, metavar="N", help="This partition.")
@click.option("--group", "-g", metavar="GROUP", help="This group.")
@click.option("--transactional-id", metavar="ID", help="This transactional id.")
@click.option("--times", type=int, metavar="N", help="Fire on the first N. Default: on all.")
@click.option("--nth", type=int, metavar="N", help="Fire on the Nth, or with --times from there on.")
@click.option("--probability", type=float, metavar="P", help="Fire with this chance.")
@click.option("--seed", type=int, metavar="N", help="For that chance.")
@click.option("--error", metavar="NAME", help="Answer with this error, such as NOT_LEADER_OR_FOLLOWER.")
@click.option("--message", metavar="TEXT", help="The error's text.")
@click.option(
    "--disconnect", type=click.Choice(["before", "after"]), help="Close the connection, before or after the work."
)
@click.option("--delay", "delay_s", type=float, metavar="SECONDS", help="Wait so long.")
@click.option("--hold", is_flag=True, help="Wait for `release` or `remove`.")
@click.option("--throttle", "throttle_s", type=float, metavar="SECONDS", help="Answer with this throttle time.")
@click.option("--corrupt", is_flag=True, help="Spoil the checksum of a fetched batch.")
@click.option("--after", is_flag=True, help="Do the work first. --error, --delay and --hold then concern the reply.")
@_with_server
def add(server: _Server, apis: Sequence[str], error: str | None, **rule: Any) -> None:
    """Add a rule for requests of these APIs, or of all."""
    code = int(error) if error and re.fullmatch(r"-?[0-9]{1,5}", error) else error
    fault = server.ask(rules.AddFault(api=list(apis) or None, error=code, **rule))
    server.report(fault, f"Added fault {fault.id}: {fault.rule}")


@faults.command()
@click.argument("client_id")
@_with_server
def silence(server: _Server, client_id: str) -> None:
    """Neither hear nor answer the clients with this id."""
    fault = server.ask(rules.SilenceClient(client_id=client_id))
    server.report(fault, f"Added fault {fault.id}: {fault.rule}")


@faults.command("list")
@_with_server
def list_(server: _Server) -> None:
    """List the rules, and how often each has fired."""
    found = [msgspec.structs.asdict(fault) for fault in server.ask(rules.ListFaults())]
    show(
        [{name: row[name] for name in sorted(row, key="rule".__eq__)} for row in found],
        server.as_json,
        "There are no faults.",
    )


@faults.command()
@click.argument("id", type=int)
@click.option("--hits", type=int, default=1, metavar="N", help="Default: 1.")
@click.option("--timeout", type=float, default=30, metavar="SECONDS", help="Default: 30.")
@_with_server
def wait(server: _Server, id: int, hits: int, timeout: float) -> None:
    """Wait until a rule has fired."""
    fault = server.ask(rules.WaitForFault(id=id, hits=hits, timeout_s=timeout))
    server.report(fault, f"Fault {id} has fired {counted(fault.hits, 'time')}.")


@faults.command()
@click.argument("id", type=int)
@_with_server
def release(server: _Server, id: int) -> None:
    """Let go of the requests that a rule holds. It stays in force."""
    server.report(server.ask(rules.ReleaseFault(id=id)), f"Released the requests of fault {id}.")


@faults.command()
@click.argument("id", type=int)
@_with_server
def remove(server: _Server, id: int) -> None:
    """End a rule."""
    fault = server.ask(rules.RemoveFault(id=id))
    server.report(fault, f"Removed fault {id}, which had fired {counted(fault.hits, 'time')}.")


@faults.command()
@_with_server
def clear(server: _Server) -> None:
    """End all rules."""
    server.report(server.ask(rules.ClearFaults()), "Removed all faults.")


@faults.command()
@click.argument("broker", type=int)
@click.option("--lose-unsynced-data", is_flag=True, help="Drop what it had not synced, as a power cut does.")
@_with_server
def kill(server: _Server, broker: int, lose_unsynced_data: bool) -> None:
    """End a broker at once."""
    command = cluster.LoseUnsyncedData(broker=broker) if lose_unsynced_data else cluster.KillBroker(broker=broker)
    server.report(server.ask(command), f"Killed broker {broker}.")


@faults.command()
@click.argument("broker", type=int)
@_with_server
def stop(server: _Server, broker: int) -> None:
    """Shut a broker down cleanly."""
    server.report(server.ask(cluster.StopBroker(broker=broker)), f"Stopped broker {broker}.")


@faults.command()
@click.argument("broker", type=int)
@_with_server
def start(server: _Server, broker: int) -> None:
    """Start a broker again."""
    server.report(server.ask(cluster.StartBroker(broker=broker)), f"Started broker {broker}.")


@faults.command()
@click.argument("broker", type=int)
@click.option("--topic", "-t", metavar="TOPIC", help="Only this topic.")
@click.option("--partition", "-p", type=int, metavar="N", help="Only this partition of it.")
@click.option("--resume", is_flag=True, help="End the stall.")
@_with_server
def stall(server: _Server, broker: int, topic: str | None, partition: int | None, resume: bool) -> None:
    """Stop a broker's copying from leaders."""
    command = cluster.StallFollower(broker=broker, topic=topic, index=partition, stalled=not resume)
    server.report(server.ask(command), f"{'Resumed' if resume else 'Stalled'} broker {broker}.")


@faults.command("cut-off")
@click.argument("brokers", metavar="BROKER...", type=int, nargs=-1, required=True)
@_with_server
def cut_off(server: _Server, brokers: Sequence[int]) -> None:
    """Cut the links between these brokers and the others."""
    server.report(server.ask(cluster.CutOff(brokers=list(brokers))), f"Cut off {', '.join(map(str, brokers))}.")


@faults.command()
@_with_server
def heal(server: _Server) -> None:
    """End all cuts."""
    server.report(server.ask(cluster.Heal()), "Ended all cuts.")


@faults.command("move-leader")
@click.argument("topic")
@click.option("--partition", "-p", type=int, default=0, metavar="N", help="Default: 0.")
@click.option("--to", type=int, metavar="BROKER", help="Default: any other replica in sync.")
@_with_server
def move_leader(server: _Server, topic: str, partition: int, to: int | None) -> None:
    """Give a partition another leader."""
    leader = server.ask(cluster.MoveLeader(topic=topic, index=partition, to=to))
    server.report(leader, f"Broker {leader} leads {topic}-{partition}.")


@faults.command()
@click.argument("group")
@_with_server
def rebalance(server: _Server, group: str) -> None:
    """Begin a rebalance of a group."""
    server.report(server.ask(rules.ForceRebalance(group=group)), f"Began a rebalance of group {group}.")


@faults.command()
@click.argument("transactional_id")
@_with_server
def fence(server: _Server, transactional_id: str) -> None:
    """Fence a transactional producer, and abort its transaction."""
    server.report(server.ask(rules.FenceProducer(transactional_id=transactional_id)), f"Fenced {transactional_id}.")
