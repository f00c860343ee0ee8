import os
from contextlib import ExitStack

import pytest

import odradek
from compat_tests.reference import ReferenceKafka
from compat_tests.security.secured import PASSWORD, Secured
from compat_tests.security.transcript import Transcript
from compat_tests.telemetry.exporter import EXPORTER_SETTINGS, exporter_classes
from odradek.wire.messages.alter_user_scram_credentials import AlterUserScramCredentialsRequest
from tests.support.logins import scram_upsertion, wait_for_scram_users
from tests.support.raw import RawClient


@pytest.fixture(scope="session")
def secured(pytestconfig, tmp_path_factory):
    if pytestconfig.getoption("bootstrap_server"):
        pytest.skip("needs a broker that the tests started themselves")
    secured = Secured(tmp_path_factory.mktemp("secured"))
    settings = secured.settings()
    with ExitStack() as stack:
        if pytestconfig.getoption("reference_kafka"):
            settings["listeners"] += ",CONTROLLER://127.0.0.1:{controller_port}"
            kafka = ReferenceKafka(
                1,
                settings | EXPORTER_SETTINGS,
                folder=secured.folder,
                port=secured.ports["PLAINTEXT"],
                quick_start=True,
                plug_ins=[exporter_classes()],
            )
            with pytest.MonkeyPatch.context() as patch:
                allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={(secured.folder / 'keys.json').as_uri()}"
                patch.setenv("JAVA_TOOL_OPTIONS", f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {allowed}")
                stack.enter_context(kafka)
        else:
            stack.enter_context(odradek.Cluster(config=settings))
        with RawClient(secured.address("PLAINTEXT")) as admin:
            for mechanism in (1, 2):
                upsertions = [scram_upsertion("alice", PASSWORD, mechanism)]
                admin.request(AlterUserScramCredentialsRequest(upsertions=upsertions))
            wait_for_scram_users(admin, "alice", count=2)
        yield secured


@pytest.fixture
def admin(secured):
    with RawClient(secured.address("PLAINTEXT")) as client:
        yield client


@pytest.fixture
def transcript(request):
    """Answers are held to those in answers/, and a run on the reference Kafka writes that file anew."""
    return Transcript(request.node.name.removeprefix("test_"), records=request.config.getoption("reference_kafka"))
