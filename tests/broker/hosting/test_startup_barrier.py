"""Brokers that start together never show a client a part of the cluster."""

from concurrent.futures import ThreadPoolExecutor

from compat_tests.servers import OdradekServer
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.raw import RawClient
from tests.support.waiting import wait_until


def brokers_in_first_answer(address):
    def ask():
        try:
            with RawClient(address) as client:
                return client.request(MetadataRequest(topics=[]))
        except ConnectionError:
            return None

    return sorted(broker.node_id for broker in wait_until(ask).brokers)


def test_the_first_answers_after_a_crash_list_every_broker(tmp_path):
    with OdradekServer(3, {}, folder=tmp_path) as server, ThreadPoolExecutor(3) as clients:
        server.kill()
        answers = clients.map(brokers_in_first_answer, server.bootstrap_servers.split(","))
        server.start()
        assert list(answers) == [[1, 2, 3]] * 3
