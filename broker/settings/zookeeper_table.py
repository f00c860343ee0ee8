"""The settings of the login to ZooKeeper, of TLS to it, and of the ACLs on its nodes."""

from odradek.broker.settings.setting import Kind, Rule, Setting, one_of

_STORE_TYPES = one_of("PEM", "PKCS12", "JKS")
_ANY_STORE_TYPE = Rule(_STORE_TYPES.summary, lambda value: _STORE_TYPES.objection(value.upper()))

# fmt: off
ZOOKEEPER_SECURITY = (
    Setting("zookeeper.sasl.username", Kind.STRING, None,
            "The user that all brokers log in to ZooKeeper as, with SASL DIGEST-MD5.", ours=True),
    Setting("zookeeper.sasl.password", Kind.PASSWORD, None, "That user's password.", ours=True),
    Setting("zookeeper.set.acl", Kind.BOOLEAN, None,
            "Whether the cluster's nodes are closed to others. Unset, they are if there is a user or a key store."),
    Setting("zookeeper.ssl.client.enable", Kind.BOOLEAN, False, "Whether the connection to ZooKeeper uses TLS."),
    Setting("zookeeper.ssl.keystore.location", Kind.STRING, None,
            "A PEM, PKCS#12 or JKS file with the key and the certificates that the broker shows to ZooKeeper."),
    Setting("zookeeper.ssl.keystore.type", Kind.STRING, None,
            "Not needed: a store's format is read from it.", _ANY_STORE_TYPE),
    Setting("zookeeper.ssl.keystore.password", Kind.PASSWORD, None, "The password of that store, or of its PEM key."),
    Setting("zookeeper.ssl.truststore.location", Kind.STRING, None,
            "A PEM, PKCS#12 or JKS file with the only authorities to trust. Unset, they are the system's."),
    Setting("zookeeper.ssl.truststore.type", Kind.STRING, None,
            "Not needed: a store's format is read from it.", _ANY_STORE_TYPE),
    Setting("zookeeper.ssl.truststore.password", Kind.PASSWORD, None, "The password of that trust store."),
    Setting("zookeeper.ssl.protocol", Kind.STRING, "TLSv1.2",
            "The oldest TLS version, unless `zookeeper.ssl.enabled.protocols` is set.",
            one_of("TLS", "TLSv1.2", "TLSv1.3")),
    Setting("zookeeper.ssl.enabled.protocols", Kind.LIST, None, "The TLS versions, of TLSv1.2 and TLSv1.3."),
    Setting("zookeeper.ssl.cipher.suites", Kind.LIST, None,
            "The cipher suites by their Java names. Unset, Python's defaults."),
    Setting("zookeeper.ssl.endpoint.identification.algorithm", Kind.STRING, "HTTPS",
            "Empty, the host name in ZooKeeper's certificate is not checked."),
)
# fmt: on
