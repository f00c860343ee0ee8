import pytest
from hypercorn.config import Config
from hypercorn.trio import tcp_server
from hypercorn.trio.tcp_server import TCPServer

from odradek.http.hypercorn_adapter import HostError, HypercornAdapter


@pytest.mark.parametrize(
    ("owner", "name"), [(tcp_server, "TCPServer"), (TCPServer, "_read_data"), (Config, "keep_alive_timeout")]
)
def test_a_part_of_hypercorn_that_has_gone_is_named(monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    with pytest.raises(HostError, match=rf"cannot use hypercorn \d.*{name}"):
        HypercornAdapter()


@pytest.mark.parametrize("name", ["__init__", "_read_data", "run"])
def test_a_method_of_hypercorn_that_takes_other_arguments_is_refused(monkeypatch, name):
    async def changed(self, something_new):
        pass

    monkeypatch.setattr(TCPServer, name, changed)
    with pytest.raises(HostError, match="whose internals have changed"):
        HypercornAdapter()
