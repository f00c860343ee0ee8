"""A proxy in the foreground: the first look at the cluster, the ready file and the signals."""

import os
from dataclasses import dataclass
from pathlib import Path

import trio

from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.grouped_errors import first_raised_as
from odradek.broker.hosting.process import prepare_process
from odradek.broker.network.environment import SystemClock
from odradek.broker.network.interfaces import ALL_INTERFACES, ConnectionFailed, LoginFailed
from odradek.broker.network.tcp import TcpNetwork
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.settings.listeners import address_text
from odradek.cli.findings import print_findings
from odradek.cli.logs import Fatal, announce
from odradek.cli.serving import ready_file, stop_signals
from odradek.cli.transcript import TextTranscript
from odradek.commands.findings import Finding
from odradek.testkit.proxy.addresses import Address
from odradek.testkit.proxy.checker import ProxyChecker
from odradek.testkit.proxy.listeners import NoPort, Proxy

_LAST_FRAMES_S = 0.2


@dataclass(frozen=True)
class Proxying:
    brokers: list[Address]
    host: str
    port: int
    advertised_host: str | None
    ready_file: str | None
    security: ClientSecurity | None
    transcript: TextTranscript


def proxy_until_stopped(proxying: Proxying) -> list[Finding]:
    prepare_process()
    with first_raised_as((NoPort, ConnectionFailed, HostError), lambda failure: Fatal(str(failure))):
        findings, checker = trio.run(_run, proxying)
    print_findings(findings)
    if not findings and checker.requests:
        announce([f"No findings about clients in {_requests(checker.requests)}."])
    if checker.undecoded:
        announce([f"{_requests(checker.undecoded)} could not be decoded, and went unchecked."])
    if not (findings or checker.requests or checker.undecoded):
        announce(["No client sent a request through the proxy."])
    return findings


def _requests(count: int) -> str:
    return f"{count} request{'s' * (count != 1)}"


async def _run(proxying: Proxying) -> tuple[list[Finding], ProxyChecker]:
    """Return the findings from before the proxy cut its connections, and the checker for its counts."""
    observer = ProxyChecker(trio.current_time, SystemClock().now_ms, on_new=proxying.transcript.finding)
    with trio.open_signal_receiver(*stop_signals()) as signals:
        async with trio.open_nursery() as tasks:
            proxy = Proxy(
                TcpNetwork(),
                tasks,
                observer,
                proxying.transcript,
                host=proxying.host,
                port=proxying.port,
                advertised_host=proxying.advertised_host,
                security=proxying.security,
            )
            tasks.start_soon(_open, proxy, proxying)
            await anext(signals)
            with trio.move_on_after(_LAST_FRAMES_S):  # of clients that ended just before
                async for _ in signals:  # `timeout` sends two, and one left unread would cost the findings
                    pass
            findings = observer.findings()
            tasks.cancel_scope.cancel()
    return findings, observer


async def _open(proxy: Proxy, proxying: Proxying) -> None:
    reachable = await _reachable(proxy, proxying.brokers)
    host = proxying.advertised_host or (
        "127.0.0.1" if proxying.host in ("localhost", *ALL_INTERFACES) else proxying.host
    )
    bootstrap_servers = ",".join(address_text(host, proxy.port_for(broker)) for broker in reachable)
    lines = [f"The proxy is ready at {bootstrap_servers}"]
    if proxying.security is not None:
        lines.append(f"  Whoever connects to {proxying.host} needs no login, and has the rights of --command-config.")
    announce([*lines, "  Stop it with Ctrl-C."])
    path = Path(proxying.ready_file) if proxying.ready_file else None
    with ready_file(path, {"bootstrap_servers": bootstrap_servers, "pid": os.getpid()}):
        await trio.sleep_forever()


async def _reachable(proxy: Proxy, brokers: list[Address]) -> list[Address]:
    """Rotate the list to its first broker that answers, so that a wrong address or password is told at once."""
    for at, broker in enumerate(brokers):
        try:
            (await proxy.connect(broker)).close()
        except ConnectionFailed as failure:
            if isinstance(failure, LoginFailed) or at == len(brokers) - 1:
                raise
        else:
            return brokers[at:] + brokers[:at]
    raise AssertionError("no address was given")
