"""A data folder that has run with security: its next start, its keys, and version control."""

import shutil
import subprocess

import pytest

from odradek import ClusterError
from odradek.broker.security.access import Operation
from odradek.broker.security.jaas import write_options
from odradek.broker.settings.security_table import AUTHORIZERS
from tests.support.logins import acl, set_acls
from tests.support.raw import RawClient

LOGIN = {
    "listeners": "SASL_PLAINTEXT://127.0.0.1:0",
    "sasl.enabled.mechanisms": "PLAIN",
    "sasl.jaas.config": write_options("PLAIN", {"user_a": "b"}),
}


def remove_markers(data_dir):
    for marker in data_dir.glob("security/needs-*"):
        marker.unlink()


@pytest.mark.parametrize("has_markers", [True, False])
@pytest.mark.parametrize("secured", [{"security": "SSL"}, {"config": LOGIN}], ids=["flag", "settings"])
def test_it_starts_without_security_only_when_that_is_asked_for(start_cluster, tmp_path, secured, has_markers):
    start_cluster(data_dir=tmp_path, **secured).stop()
    if not has_markers:
        remove_markers(tmp_path)
    for _ in range(2):
        with pytest.raises(ClusterError, match=r"has run with .* allow\.security\.downgrade=true"):
            start_cluster(data_dir=tmp_path)
        start_cluster(data_dir=tmp_path, config={"allow.security.downgrade": True}).stop()
    start_cluster(data_dir=tmp_path, **secured)


@pytest.mark.parametrize("has_markers", [True, False])
@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ("A:SASL_PLAINTEXT,B:SASL_PLAINTEXT,C:PLAINTEXT", "A:SASL_PLAINTEXT,B:PLAINTEXT,C:PLAINTEXT", "listener B"),
        ("A:SASL_PLAINTEXT,B:SASL_PLAINTEXT", "A:SASL_PLAINTEXT,PLAINTEXT:PLAINTEXT", "every listener"),
    ],
    ids=["opened", "renamed"],
)
def test_a_login_on_one_listener_does_not_excuse_another(start_cluster, tmp_path, before, after, lost, has_markers):
    def config(protocols):
        listeners = ",".join(f"{pair.partition(':')[0]}://127.0.0.1:0" for pair in protocols.split(","))
        names = {"listeners": listeners, "inter.broker.listener.name": "A"}
        return LOGIN | names | {"listener.security.protocol.map": protocols}

    start_cluster(data_dir=tmp_path, config=config(before)).stop()
    if not has_markers:
        remove_markers(tmp_path)
    with pytest.raises(ClusterError, match=f"has run with a login on {lost}"):
        start_cluster(data_dir=tmp_path, config=config(after))
    start_cluster(data_dir=tmp_path, config=config(before)).stop()
    start_cluster(data_dir=tmp_path, config=config(after) | {"allow.security.downgrade": True}).stop()
    remove_markers(tmp_path)
    start_cluster(data_dir=tmp_path, config=config(after))


def test_a_forgotten_client_auth_opens_no_listener(start_cluster, tmp_path):
    config = {
        "listeners": "PLAINTEXT://127.0.0.1:0,PUBLIC://127.0.0.1:0",
        "listener.security.protocol.map": "SASL_SSL:SASL_SSL,PUBLIC:SSL",
        "inter.broker.listener.name": "PLAINTEXT",
        "ssl.client.auth": "none",
    }
    asks = {"listener.name.public.ssl.client.auth": "required"}
    start_cluster(data_dir=tmp_path, security="SASL_SSL", config=config | asks).stop()
    with pytest.raises(ClusterError, match="has run with a login on listener PUBLIC"):
        start_cluster(data_dir=tmp_path, security="SASL_SSL", config=config)


def test_stored_acls_need_their_authorizer(start_cluster, tmp_path):
    config = {"authorizer.class.name": AUTHORIZERS[0], "super.users": "User:ANONYMOUS"}
    cluster = start_cluster(data_dir=tmp_path, config=config)
    with RawClient(cluster.bootstrap_servers) as admin:
        set_acls(admin, acl("eve", Operation.READ, "t", deny=True))
    cluster.stop()
    remove_markers(tmp_path)
    with pytest.raises(ClusterError, match="has run with an authorizer"):
        start_cluster(data_dir=tmp_path)


def test_a_secured_start_that_failed_binds_no_later_one(start_cluster, tmp_path):
    start_cluster(data_dir=tmp_path).stop()
    with pytest.raises(ClusterError, match="PLAIN needs users"):
        start_cluster(data_dir=tmp_path, config=LOGIN | {"sasl.jaas.config": ""})
    start_cluster(data_dir=tmp_path)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_takes_no_key_or_password(start_cluster, tmp_path):
    def added():
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
        return subprocess.run(["git", "add", "-n", "."], cwd=tmp_path, check=True, capture_output=True).stdout

    start_cluster(data_dir=tmp_path / "data", security="SSL").stop()
    (tmp_path / "data/.gitignore").unlink(missing_ok=True)
    assert b"odradek.json" in added()
    assert b"security/" not in added()
    (tmp_path / "data/security/.gitignore").unlink()
    with pytest.raises(ClusterError, match="has run with"):
        start_cluster(data_dir=tmp_path / "data")
    assert b"security/" not in added()


def test_damage_to_what_lasts_is_named_with_a_remedy_that_works(start_cluster, tmp_path, caplog):
    start_cluster(data_dir=tmp_path, security="SSL").stop()
    folder = tmp_path / "security"
    (folder / "passwords.json").write_text('{"admin": "hu')
    shutil.copy(folder / "alice.pem", folder / "ca.key")
    for names in (["passwords.json"], ["ca.pem", "ca.key"]):
        with pytest.raises(ClusterError, match=f"{names[0]} .*damaged.* remove"):
            start_cluster(data_dir=tmp_path, security="SSL")
        for name in names:
            (folder / name).unlink()
    start_cluster(data_dir=tmp_path, security="SSL").stop()
    assert "ca.pem is missing" in caplog.text


@pytest.mark.parametrize("config", [LOGIN, {"authorizer.class.name": AUTHORIZERS[0]}], ids=["login", "authorizer"])
def test_a_lone_broker_starts_again_with_no_password_or_rights_of_its_own(start_cluster, tmp_path, caplog, config):
    first = start_cluster(data_dir=tmp_path, config=config)
    first.create_topic("t")
    first.stop()
    again = start_cluster(data_dir=tmp_path, config=config, port=int(first.bootstrap_servers.split(":")[1]))
    assert again.partition("t").leader == 1
    assert "Cannot log in" not in caplog.text


@pytest.mark.parametrize("has_markers", [True, False])
def test_a_start_that_lacks_security_adds_no_broker_to_the_folder(start_cluster, tmp_path, has_markers):
    start_cluster(data_dir=tmp_path, config=LOGIN).stop()
    if not has_markers:
        remove_markers(tmp_path)
    before = (tmp_path / "odradek.json").read_bytes()
    with pytest.raises(ClusterError, match="has run with"):
        start_cluster(data_dir=tmp_path, brokers=3)
    assert (tmp_path / "odradek.json").read_bytes() == before
    assert len(start_cluster(data_dir=tmp_path, config=LOGIN).brokers) == 1


def test_a_bad_user_is_refused_before_the_folder_is_touched(start_cluster, tmp_path):
    with pytest.raises(ClusterError, match="user"):
        start_cluster(data_dir=tmp_path / "data", brokers=3, security="SSL", users={"../eve": "secret"})
    assert not (tmp_path / "data").exists()
