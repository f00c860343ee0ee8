"""Commands on services."""

import os
from itertools import islice
from pathlib import Path

from odradek.commands.services import (
    DescribeService,
    InstanceDescription,
    KillInstances,
    PauseInstances,
    ReadOutput,
    RestartInstances,
    ScaleService,
    StartedService,
    StartService,
    StopService,
    WaitForOutput,
)
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.waiting import NotYet, until
from odradek.testkit.harness import Harness
from odradek.testkit.services.instance import Instance
from odradek.testkit.services.program import Program

_LAST_LINES_SHOWN = 3


@performs(StartService)
async def start_service(command: StartService, harness: Harness) -> StartedService:
    env = harness.registry_environment | harness.program_environment
    env |= {os.fsdecode(name): os.fsdecode(text) for name, text in command.env}
    if harness.host.credentials:
        env["ODRADEK_COMMAND_CONFIG"] = str(harness.host.credentials.command_config)
    program = Program(
        command=[os.fsdecode(argument) for argument in command.command],
        env=env,
        cwd=os.fsdecode(command.cwd),
        instances=command.instances,
        name=command.name,
        restart=command.restart,
        stop_timeout_s=command.stop_timeout_s,
    )
    if not Path(program.cwd).is_dir():
        raise CommandFailed(f"cwd: there is no folder {program.cwd!r}")
    service_id = await harness.services.start(program)
    return StartedService(id=service_id, name=harness.services.all[service_id].name)


@performs(StopService)
async def stop_service(command: StopService, harness: Harness) -> None:
    service = harness.services.all[command.service]
    try:
        if harness.services.before_stop is not None and not service.is_stopped:
            await harness.services.before_stop(service)
    finally:
        await service.stop()


@performs(ScaleService)
async def scale_service(command: ScaleService, harness: Harness) -> None:
    service = harness.services.all[command.service]
    service.has_several |= command.instances > 1
    await service.scale(command.instances)


@performs(DescribeService)
async def describe_service(command: DescribeService, harness: Harness) -> list[InstanceDescription]:
    return [_describe(instance) for instance in harness.services.all[command.service].chosen(None)]


def _describe(instance: Instance) -> InstanceDescription:
    is_down = instance.status is not None
    return InstanceDescription(
        number=instance.number,
        state="down" if is_down else "paused" if instance.is_paused else "running",
        pid=None if is_down else instance.pid,
        starts=instance.start_count,
        status=instance.status,
    )


@performs(KillInstances)
async def kill_instances(command: KillInstances, harness: Harness) -> None:
    service = harness.services.all[command.service]
    restart = service.program.restart if command.restart is None else command.restart
    harness.services.kills_by_test += 1
    await service.kill(command.instance, restart=restart)


@performs(RestartInstances)
async def restart_instances(command: RestartInstances, harness: Harness) -> None:
    await harness.services.all[command.service].restart(command.instance)


@performs(PauseInstances)
async def pause_instances(command: PauseInstances, harness: Harness) -> None:
    harness.services.kills_by_test += command.paused
    for instance in harness.services.all[command.service].chosen(command.instance):
        await (instance.pause() if command.paused else instance.resume())


@performs(ReadOutput)
async def read_output(command: ReadOutput, harness: Harness) -> list[str]:
    lines = harness.services.all[command.service].output.lines
    return [line.text for line in lines if command.instance in (None, line.instance)]


@performs(WaitForOutput)
async def wait_for_output(command: WaitForOutput, harness: Harness) -> str:
    service = harness.services.all[command.service]
    output, seen, found = service.output, 0, 0

    async def look() -> str:
        nonlocal seen, found
        unseen, seen = list(islice(reversed(output.lines), output.count - seen)), output.count
        for line in reversed(unseen):
            if command.text in line.text and command.instance in (None, line.instance):
                found += 1
                if found == command.count:
                    return line.text
        last = [line.text for line in islice(reversed(output.lines), _LAST_LINES_SHOWN)][::-1]
        raise NotYet(f"there were {found}, and its last lines are {last}" if last else "it has printed nothing")

    lines = "a line" if command.count == 1 else f"{command.count} lines"
    return await until(harness, f"{service.name} to print {lines} with {command.text!r}", command.timeout_s, look)
