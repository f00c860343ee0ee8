"""What macOS and Windows do differently with ports and files, emulated as their documentation describes it."""

import errno
import os
import socket
import stat
from contextlib import asynccontextmanager

import pytest
import trio
from msgspec.structs import replace

from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.options import HostOptions
from odradek.broker.hosting.ports import PortRefused, bind_port
from odradek.broker.network import tcp
from odradek.broker.network.environment import Environment
from odradek.broker.network.port_sharing import LINUX, MACOS, WINDOWS
from odradek.commands.cluster import CreateTopic, DescribePartition, KillBroker, StartBroker, WaitForIsr
from odradek.commands.records import DeleteTopic, NewRecord, Produce, ReadRecords
from odradek.storage import local_disk
from odradek.storage.directory import free_stray_path, parse_stray_name
from odradek.storage.local_disk import LocalDisk
from odradek.testkit.control.registry import perform
from odradek.testkit.harness import Harness

SYSTEMS = pytest.mark.parametrize("rules", [MACOS, WINDOWS], ids=["macOS", "Windows"])


@asynccontextmanager
async def running(path, rules=LINUX, brokers=1):
    env = replace(Environment.real(durable=True), network=tcp.TcpNetwork(rules=rules))
    harness = Harness(env, HostOptions(path=path, brokers=brokers, port=0))
    async with trio.open_nursery() as nursery:
        await nursery.start(harness.host.run)
        yield lambda command: perform(command, harness)
        await harness.stop()


async def write_and_read(do, topic):
    await do(Produce(topic=topic, records=[NewRecord(value="one teapot")]))
    return len(await do(ReadRecords(topic=topic)))


@SYSTEMS
async def test_a_killed_broker_of_this_process_is_not_probed(rules, tmp_path, monkeypatch):
    open_tcp_stream, unanswered = trio.open_tcp_stream, []

    async def never_refused(host, port):
        """The port counts as it is when the attempt begins, since the kill may come during one."""
        with socket.socket() as attempt:
            is_closed = attempt.connect_ex((host, port))
        if is_closed:
            unanswered.append(port)
            await trio.sleep_forever()
        return await open_tcp_stream(host, port)

    monkeypatch.setattr(trio, "open_tcp_stream", never_refused)
    async with running(tmp_path, rules, brokers=3) as do:
        await do(CreateTopic(name="t", replication_factor=3))
        leader = (await do(DescribePartition(topic="t"))).leader
        await do(KillBroker(broker=leader))
        await do(WaitForIsr(topic="t", isr=list({1, 2, 3} - {leader})))
        await do(StartBroker(broker=leader))
        assert await write_and_read(do, "t") == 1
    assert unanswered == []


@pytest.mark.parametrize(("rules", "is_held"), [(LINUX, True), (WINDOWS, True), (MACOS, False)])
def test_a_stopped_port_is_held_only_where_clients_are_refused_by_it(rules, is_held):
    listener = bind_port(tcp.TcpNetwork(rules=rules), "127.0.0.1", 0)
    listener.stop_listening()
    with socket.socket() as other:
        try:
            other.bind(("127.0.0.1", listener.port))
        except OSError:
            assert is_held
        else:
            assert not is_held
    listener.listen()
    socket.create_connection(("127.0.0.1", listener.port)).close()
    listener.close()


@SYSTEMS
@pytest.mark.parametrize(
    ("theirs", "ours", "is_refused"),
    [
        ("0.0.0.0", "127.0.0.1", True),
        ("0.0.0.0", "localhost", True),
        ("::", "127.0.0.1", True),  # as Docker Desktop listens, for both families
        ("127.0.0.1", "0.0.0.0", True),
        ("127.0.0.2", "127.0.0.1", False),
    ],
)
def test_a_port_is_not_shared_with_another_programs_listener(rules, theirs, ours, is_refused, monkeypatch):
    def bind_unless_the_same(family, address, port):
        if address == theirs:
            raise OSError(errno.EADDRINUSE, "Address already in use")
        bound = socket.socket()
        bound.bind(("127.0.0.1", 0))
        return bound

    monkeypatch.setattr(tcp, "_bind", bind_unless_the_same)
    if is_refused:
        with pytest.raises(PortRefused, match="the port is in use"):
            bind_port(tcp.TcpNetwork(rules=rules), ours, 9092)
    else:
        bind_port(tcp.TcpNetwork(rules=rules), ours, 9092).close()


async def test_no_folder_is_named_as_a_device_and_one_that_was_still_opens(tmp_path):
    topics = ["con", "con.events", "AUX.x", "aux.x", "com1.a.b", "console.x"]
    async with running(tmp_path) as do:
        assert [await write_and_read(do, topic) for topic in topics] == [1] * len(topics)
    folder = tmp_path / "broker-1"
    names = {path.name for path in folder.iterdir() if path.is_dir()}
    assert names == {"con-0", "~con.events-0", "~AUX.x-0", "~aux.x~1-0", "~com1.a.b-0", "console.x-0"}
    (folder / "~con.events-0").rename(folder / "con.events-0")
    async with running(tmp_path) as do:
        assert [await write_and_read(do, topic) for topic in topics] == [2] * len(topics)
        await do(DeleteTopic(name="aux.x"))
    stray = free_stray_path(LocalDisk(), "data", "nul.x", 3)
    assert (stray, parse_stray_name(stray.removeprefix("data/"))) == ("data/~nul.x-3.1-stray", ("nul.x", 3))


class SharingViolation(PermissionError):
    winerror = 32


async def test_a_file_that_a_virus_scanner_holds_is_tried_again(tmp_path, monkeypatch):
    held = set()

    def scanned(name):
        call = getattr(os, name)

        def once_refused(path, *arguments, **options):
            if str(path).startswith(str(tmp_path)) and (name, str(path)) not in held:
                held.add((name, str(path)))
                raise SharingViolation(errno.EACCES, "The file is being used by another process")
            return call(path, *arguments, **options)

        monkeypatch.setattr(os, name, once_refused)

    for name in ("open", "replace", "unlink", "rmdir"):
        scanned(name)
    for _ in range(2):
        async with running(tmp_path / "data") as do:
            assert await write_and_read(do, "t") == 1
            await do(DeleteTopic(name="t"))
        held.clear()
    assert not list(tmp_path.glob("data/broker-1/t-*"))


def test_a_file_that_stays_held_fails_in_the_end(tmp_path, monkeypatch):
    def held(*_):
        raise SharingViolation(errno.EACCES, "The file is being used by another process")

    monkeypatch.setattr(local_disk, "_SHARING_PAUSES_S", (0, 0))
    monkeypatch.setattr(os, "replace", held)
    with pytest.raises(SharingViolation):
        LocalDisk().rename(tmp_path / "a", tmp_path / "b")


def refuse_to_sync(monkeypatch, is_of_that_kind, code):
    fsync = local_disk._fsync

    def picky(descriptor):
        if is_of_that_kind(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))
        fsync(descriptor)

    monkeypatch.setattr(local_disk, "_fsync", picky)


async def test_a_file_system_that_cannot_sync_folders_serves(tmp_path, monkeypatch):
    refuse_to_sync(monkeypatch, stat.S_ISDIR, errno.EINVAL)
    async with running(tmp_path) as do:
        assert await write_and_read(do, "t") == 1


@pytest.mark.parametrize(("is_of_that_kind", "code"), [(stat.S_ISREG, errno.EINVAL), (stat.S_ISDIR, errno.EIO)])
async def test_any_other_failure_to_sync_stops_the_start(is_of_that_kind, code, tmp_path, monkeypatch):
    refuse_to_sync(monkeypatch, is_of_that_kind, code)
    with pytest.RaisesGroup(HostError):
        async with running(tmp_path):
            pass


@pytest.mark.parametrize("may_write", [False, True], ids=["711", "733"])
async def test_it_starts_under_a_folder_that_it_may_not_read(may_write, tmp_path, monkeypatch):
    open_file, full_syncs = os.open, []

    def as_another_user(path, *arguments, **options):
        if str(path) == str(tmp_path):
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(path, *arguments, **options)

    monkeypatch.setattr(os, "open", as_another_user)
    monkeypatch.setattr(os, "access", lambda *_: may_write)
    monkeypatch.setattr(os, "sync", lambda: full_syncs.append(True))
    (tmp_path / "data").mkdir()
    async with running(tmp_path / "data") as do:
        assert await write_and_read(do, "t") == 1
    assert bool(full_syncs) == may_write
