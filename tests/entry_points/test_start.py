"""What a plain start costs, counted in modules: most of its time goes into importing them."""

import errno
import pkgutil
import sys

import pytest

from odradek.broker import apis
from odradek.broker.hosting.process import import_handlers
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.broker.requests import routes as dispatch
from odradek.broker.requests import served
from odradek.broker.requests.routes import routes
from odradek.broker.requests.served import SERVED
from odradek.wire.messages.list_groups import ListGroupsRequest
from tests.entry_points.programs import output_of
from tests.support.inside import inside

# It looks when the brokers are ready, which is before the remaining handlers are imported. What the required libraries
# load is their own business.
SERVE = """
import os, sys
import click, cramjam, fastcrc, msgspec, trio
before = set(sys.modules)
from odradek.cli import main, serving

def look(*_):
    print(*sys.modules.keys() - before, flush=True)
    os._exit(0)

serving.start_message = look
main(["serve", "--port", "0", "--data-dir", sys.argv[1]])
"""
# Each name stands for all below it too. To keep another module from failing the test, import it where it is used.
BROKER = ("odradek.wire", "odradek.storage", "odradek.coordinator", "odradek.broker")
NOT_NEEDED = (
    *("asyncio", "concurrent.futures.process", "difflib", "email", "http", "importlib.metadata", "multiprocessing"),
    *("odradek.wire.apis", "odradek.wire.construct_codec", "odradek.wire.messages.describe_acls"),
    *("odradek.coordinator.groups.classic", "odradek.coordinator.groups.consumer"),
    *("odradek.broker.apis.create_topics", "odradek.broker.security.sasl", "odradek.broker.metadata.zookeeper_store"),
)
# Outside the broker, a module must be named itself.
AROUND_THE_BROKER = {
    "odradek.cli": (
        "cluster_flags",
        "declared",
        "logs",
        "serve",
        "serving",
        "sources",
        "stale_ready_file",
        "temporary_folder",
    ),
    "odradek.commands": ("registry_apis",),
    "odradek.testkit": ("harness", "intent_file", "notifier", "restoring", "saved_state"),
}


def is_within(name, packages):
    return f"{name}.".startswith(tuple(f"{package}." for package in packages))


def is_needed(name):
    if is_within(name, [*BROKER, *sys.stdlib_module_names]):
        return not is_within(name, NOT_NEEDED)
    package, _, module = name.rpartition(".")
    return name in ("odradek", *AROUND_THE_BROKER) or module in AROUND_THE_BROKER.get(package, ())


def test_a_plain_start_loads_nothing_that_it_does_not_need(tmp_path):
    loaded = output_of(sys.executable, "-P", "-c", SERVE, str(tmp_path)).split()
    assert "odradek.broker.hosting.node" in loaded
    assert sorted(name for name in loaded if not is_needed(name)) == []


def test_every_handler_has_a_row_and_every_row_a_handler():
    assert list(routes()) == list(SERVED)
    modules = {f"{apis.__name__}.{module.name}" for module in pkgutil.iter_modules(apis.__path__) if not module.ispkg}
    assert {route.handler.__module__ for route in routes().values()} == modules


async def test_handlers_wait_for_descriptors_when_a_crowd_of_clients_has_taken_them(monkeypatch, autojump_clock):
    troubles = [OSError(errno.EMFILE, "Too many open files"), ImportError("cannot open shared object file")]
    imported = []

    def import_module(name):
        if name.endswith(".fetch") and troubles:
            raise troubles.pop()
        imported.append(name)

    monkeypatch.setattr(served, "import_module", import_module)
    await import_handlers()
    assert (len(set(imported)), troubles) == (len(SERVED), [])


async def test_a_handler_that_cannot_be_loaded_costs_a_client_or_the_broker_itself_one_request(monkeypatch):
    def import_module(_):
        raise OSError(errno.EMFILE, "Too many open files")

    routes()
    async with inside() as broker:
        node = broker.node()
        with monkeypatch.context() as patch, await broker.connect() as client:
            patch.delitem(dispatch._routes, ListGroupsRequest.api.key)
            patch.setattr(served, "import_module", import_module)
            with pytest.raises(ConnectionFailed):
                await client.request(ListGroupsRequest(), 0)
            with pytest.raises(ConnectionFailed, match="Too many open files"):
                await node.peers.request(node.id, ListGroupsRequest())
        assert (await node.peers.request(node.id, ListGroupsRequest())).error_code == 0
