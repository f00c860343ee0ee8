"""`odradek groups reset-offsets`: moves the offsets of stopped groups."""

from typing import Any

import click

from odradek.cli.tools.flags import INT64_MAX, read_time
from odradek.cli.tools.group_choice import chosen_groups, chosen_partitions, group_options, topic_option
from odradek.cli.tools.like_kafka import groups as like_kafka
from odradek.cli.tools.like_kafka.java import put
from odradek.cli.tools.offsets_file import offsets_csv, read_offsets
from odradek.cli.tools.running import Failures, connected
from odradek.cli.tools.spelling import prints_like_kafka
from odradek.cli.tools.terminal import note, show
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.offset_reset import GroupIsActive, ResetPlan, Target, carry_out, plan_reset
from odradek.client.offsets import EARLIEST, LATEST, Offsets, offsets_at
from odradek.client.topic_partition import TopicPartition

_TARGETS = ("to_earliest", "to_latest", "to_current", "to_offset", "shift_by", "to_datetime", "from_file")


@click.command("reset-offsets")
@group_options
@topic_option
@click.option("--all-topics", is_flag=True, help="Every partition that the group has an offset for.")
@click.option("--to-earliest", is_flag=True, help="To the start of each log.")
@click.option("--to-latest", is_flag=True, help="To the end.")
@click.option("--to-current", is_flag=True, help="To where it is, or the end if that is nowhere.")
@click.option("--to-offset", type=click.IntRange(0, INT64_MAX), metavar="N", help="To this offset.")
@click.option("--shift-by", type=int, metavar="N", help="Forward, or back if negative.")
@click.option(
    "--to-datetime", "--by-duration", metavar="TIME", callback=read_time, help="2026-01-31T12:00:00Z, 15m or PT15M."
)
@click.option("--from-file", metavar="FILE", help="To the offsets in this CSV, or - for a pipe.")
@click.option("--export", is_flag=True, help="Print the new offsets as the CSV that --from-file reads.")
@click.option("--dry-run", is_flag=True, help="Only show the new offsets, as by default.")
@click.option("--execute", is_flag=True, help="Commit them.")
@connected()
async def reset_offsets(cluster: ClusterClient, **flags: Any) -> None:
    """Move a stopped group's offsets. Nothing changes without --execute."""
    _check(flags)
    in_file = None if flags["from_file"] is None else read_offsets(flags["from_file"])
    failures, plans = Failures(), {}
    names = await _groups(cluster, flags, in_file, failures)
    partitions = await chosen_partitions(cluster, flags["topic"])
    active = []
    for name in names:
        with failures.alone():
            try:
                plans[name] = await _reset(cluster, name, partitions, in_file, flags)
            except GroupIsActive as failure:
                if prints_like_kafka() and not (flags["export"] or flags["share"]):
                    like_kafka.print_active(name, failure)
                    active.append(name)
                raise
    _print(plans, active, flags)
    if plans and not flags["execute"] and not flags["export"]:
        note("This was a dry run. Add --execute to commit these offsets.")
    failures.exit()


def _check(flags: dict[str, Any]) -> None:
    if len([name for name in _TARGETS if flags[name] is not None and flags[name] is not False]) != 1:
        raise click.UsageError(f"Give just one of {', '.join('--' + name.replace('_', '-') for name in _TARGETS)}.")
    if bool(flags["topic"]) == flags["all_topics"] and (flags["from_file"] is None or flags["all_topics"]):
        raise click.UsageError("Give either --topic or --all-topics.")
    if flags["dry_run"] and flags["execute"]:
        raise click.UsageError("--dry-run and --execute exclude each other.")
    if flags["export"] and flags["as_json"]:
        raise click.UsageError("--export and --json exclude each other.")


async def _groups(
    cluster: ClusterClient, flags: dict[str, Any], in_file: dict[str | None, Offsets] | None, failures: Failures
) -> list[str]:
    """A file that names its groups needs no others."""
    named = {*flags["names"], *flags["group"]}
    if in_file and None in in_file and (len(named) != 1 or flags["all_groups"]):
        raise click.UsageError("The file names no groups, so name just one.")
    if in_file and not named:
        await cluster.open()
        return [name for name in in_file if name]
    return await chosen_groups(cluster, flags, failures)


async def _reset(
    cluster: ClusterClient,
    name: str,
    partitions: list[TopicPartition],
    in_file: dict[str | None, Offsets] | None,
    flags: dict[str, Any],
) -> ResetPlan:
    if in_file is None:
        time = EARLIEST if flags["to_earliest"] else LATEST if flags["to_latest"] else flags["to_datetime"]
        target = Target(time=time, offset=flags["to_offset"], shift=flags["shift_by"])
    elif offsets := in_file.get(name) or in_file.get(None):
        target = Target(offsets=offsets)
        if left_out := sorted(offsets.keys() - set(partitions or offsets)):
            raise Failure(f"{flags['from_file']} has an offset for {left_out[0]}, which --topic leaves out")
        partitions = sorted(offsets)
    else:
        raise Failure(f"{flags['from_file']} has no offsets for group {name!r}")
    plan = await plan_reset(cluster, name, partitions, target, flags["share"])
    for tp, wanted in (target.offsets or {}).items():
        if plan.new[tp] != wanted:
            note(f"Group {name}: {tp} has no offset {wanted}, and the nearest is {plan.new[tp]}.")
    if flags["to_datetime"] is not None and prints_like_kafka() and not flags["export"]:  # it would spoil the CSV
        like_kafka.warn_of_ends(plan.new, await offsets_at(cluster, plan.new, LATEST))
    if flags["execute"]:
        await carry_out(cluster, name, plan)
    if plan.creates_group:
        group = f"{'share ' * plan.is_share}group {name}"
        note(f"Created {group}." if flags["execute"] else f"There is no {group}: --execute creates it.")
    return plan


def _print(plans: dict[str, ResetPlan], active: list[str], flags: dict[str, Any]) -> None:
    new = {name: plan.new for name, plan in plans.items()}
    with_groups = len({*flags["names"], *flags["group"]}) != 1
    if flags["export"] and prints_like_kafka():
        put(offsets_csv(like_kafka.in_print_order(new), with_groups) + "\n")
    elif flags["export"]:
        put(offsets_csv(new, with_groups))
    elif prints_like_kafka():
        like_kafka.print_new_offsets(new | {name: {} for name in active})
    elif plans or flags["as_json"]:
        rows = [
            {"group": name, **tp._asdict(), "old_offset": plan.old.get(tp), "new_offset": offset}
            for name, plan in plans.items()
            for tp, offset in plan.new.items()
        ]
        show(rows, flags["as_json"], "")
