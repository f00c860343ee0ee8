"""Shell completion: the script that a shell loads, and the names of topics and groups."""

import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from typing import Any

import click
import trio

from odradek.broker.network.tcp import TcpNetwork
from odradek.cli.logs import printable
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.groups import list_groups

_IS_CLICK_8 = hasattr(click.Parameter, "shell_complete")
_TIMEOUT_S = 2


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script.

    Load it with `eval "$(odradek completion bash)"`, the same for zsh, or `odradek completion fish | source`.
    """
    os.environ["_ODRADEK_COMPLETE"] = f"{shell}_source" if _IS_CLICK_8 else f"source_{shell}"
    try:
        click.get_current_context().find_root().command.main([], prog_name="odradek")
    except SystemExit:  # click 7 ends with status 1 when it has printed the script
        pass
    finally:
        del os.environ["_ODRADEK_COMPLETE"]


def _completing(names_at: Callable[[ClusterClient], Awaitable[Iterable[str]]]) -> dict[str, Any]:
    """The keyword that makes a parameter offer these names. A broker that fails to answer has none."""

    async def ask(flags: dict[str, Any]) -> list[str]:
        cluster = ClusterClient(TcpNetwork(), flags["bootstrap"], flags.get("security"))
        with closing(cluster), suppress(Failure), trio.move_on_after(_TIMEOUT_S):
            await cluster.open()
            return sorted(await names_at(cluster))
        return []

    def offer(ctx: click.Context, param: object = None, incomplete: str = "", args: object = None) -> list[str]:
        names = trio.run(ask, ctx.params) if ctx.params.get("bootstrap") else []
        return [name for name in names if name.startswith(incomplete) and printable(name) == name]

    return {"shell_complete" if _IS_CLICK_8 else "autocompletion": offer}


async def _group_names(cluster: ClusterClient) -> list[str]:
    return [group.group_id for group in await list_groups(cluster)]


TOPIC_NAMES = _completing(lambda cluster: cluster.look_up(None))
GROUP_NAMES = _completing(_group_names)
