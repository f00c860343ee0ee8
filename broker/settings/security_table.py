"""The settings of TLS, SASL, ACLs and quotas. Those of TLS and SASL can also be given for one listener."""

import re

from odradek.broker.settings.setting import Kind, Rule, Setting, at_least, one_of

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
AUTHORIZERS = (
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "kafka.security.authorizer.AclAuthorizer",
    "kafka.security.auth.SimpleAclAuthorizer",  # its name up to Kafka 2
)


def _in_any_case(*choices: str) -> Rule:
    known = {choice.upper() for choice in choices}
    rule = one_of(*choices)
    return Rule(rule.summary, lambda value: None if value.upper() in known else rule.objection(value))


_STORE_TYPES = _in_any_case("PEM", "PKCS12", "JKS", "JCEKS")

# fmt: off
TLS = (
    Setting("ssl.keystore.location", Kind.STRING, None, "A PEM, PKCS#12 or JKS file with the key and its chain."),
    Setting("ssl.keystore.type", Kind.STRING, "JKS", "Not needed: a store's format is read from it.", _STORE_TYPES),
    Setting("ssl.keystore.password", Kind.PASSWORD, None, "The password of a PKCS#12 or JKS key store."),
    Setting("ssl.key.password", Kind.PASSWORD, None, "The password of an encrypted PEM key, or of a JKS store's key."),
    Setting("ssl.keystore.key", Kind.PASSWORD, None, "The key as PEM text, in place of a key store."),
    Setting("ssl.keystore.certificate.chain", Kind.PASSWORD, None, "The certificates of that key as PEM text."),
    Setting("ssl.truststore.location", Kind.STRING, None,
            "A PEM, PKCS#12 or JKS file with the authorities to trust. `ssl.client.auth` needs one. "
            "Unset, a client trusts the system's."),
    Setting("ssl.truststore.type", Kind.STRING, "JKS", "Not needed: a store's format is read from it.", _STORE_TYPES),
    Setting("ssl.truststore.password", Kind.PASSWORD, None, "The password of a PKCS#12 or JKS trust store."),
    Setting("ssl.truststore.certificates", Kind.PASSWORD, None, "The authorities as PEM text, in place of a store."),
    Setting("ssl.client.auth", Kind.STRING, "none",
            "Whether clients show a certificate. A SASL_SSL listener heeds only its own, prefixed value.",
            _in_any_case("required", "requested", "none")),
    Setting("ssl.enabled.protocols", Kind.LIST, ("TLSv1.2", "TLSv1.3"), "The TLS versions. Older ones are never used."),
    Setting("ssl.cipher.suites", Kind.LIST, (), "The cipher suites by their Java names. Unset, Python's defaults."),
    Setting("ssl.endpoint.identification.algorithm", Kind.STRING, "https",
            "Empty, a broker does not check the host name in another broker's certificate."),
    Setting("ssl.principal.mapping.rules", Kind.STRING, "DEFAULT", "How a certificate's subject becomes a user name."),
)

SASL = (
    Setting("sasl.enabled.mechanisms", Kind.LIST, ("GSSAPI",), f"Any of {', '.join(MECHANISMS)}. It must be set."),
    Setting("sasl.jaas.config", Kind.PASSWORD, None, "A mechanism's users, and the broker's own name and password."),
    Setting("sasl.server.callback.handler.class", Kind.CLASS, None, "Only Kafka's own handlers may be named."),
    Setting("connections.max.reauth.ms", Kind.LONG, 0,
            "A client must log in again within this time. With 0, only when its token expires."),
    Setting("connections.max.login.ms", Kind.LONG, 10_000,
            "A connection that has not finished its TLS handshake and its login by then is closed.",
            at_least(1), ours=True),
    Setting("connection.failed.authentication.delay.ms", Kind.INT, 100,
            "How long the answer to a failed login is held back, and the client then has to read it.", at_least(0)),
    Setting("sasl.server.max.receive.size", Kind.INT, 512 * 1024, "The largest request before login.", at_least(1)),
    Setting("sasl.oauthbearer.jwks.endpoint.url", Kind.STRING, None,
            "The file:, http: or https: address of the keys that tokens are signed with."),
    Setting("sasl.oauthbearer.jwks.endpoint.refresh.ms", Kind.LONG, 3_600_000,
            "How often those keys are read again.", at_least(1)),
    Setting("sasl.oauthbearer.expected.audience", Kind.LIST, (), "A token's `aud` must name one of these."),
    Setting("sasl.oauthbearer.expected.issuer", Kind.STRING, None, "What a token's `iss` must be."),
    Setting("sasl.oauthbearer.allow.unverified.audience", Kind.BOOLEAN, False,
            "Whether the broker may start with no expected audience, and then takes any."),
    Setting("sasl.oauthbearer.allow.unverified.issuer", Kind.BOOLEAN, False,
            "Whether the broker may start with no expected issuer, and then takes any."),
    Setting("sasl.oauthbearer.sub.claim.name", Kind.STRING, "sub", "The claim that holds the user name."),
    Setting("sasl.oauthbearer.clock.skew.seconds", Kind.INT, 30, "The leeway for a token's times.", at_least(0)),
    Setting("sasl.oauthbearer.token.endpoint.url", Kind.STRING, None,
            "Where a broker gets its own token: a file: that holds one, or an OAuth server."),
    Setting("sasl.oauthbearer.client.credentials.client.id", Kind.STRING, None, "Its name at that server."),
    Setting("sasl.oauthbearer.client.credentials.client.secret", Kind.PASSWORD, None, "Its secret at that server."),
    Setting("sasl.oauthbearer.scope", Kind.STRING, None, "The scope that it asks that server for."),
)

TOKENS = (
    Setting("delegation.token.secret.key", Kind.PASSWORD, None,
            "Switches delegation tokens on. All brokers need the same, and another one voids every token's HMAC."),
    Setting("delegation.token.expiry.time.ms", Kind.LONG, 86_400_000,
            "How long a token lasts unless it is renewed.", at_least(1)),
    Setting("delegation.token.max.lifetime.ms", Kind.LONG, 604_800_000,
            "How long a token lasts at most, with all renewals.", at_least(1)),
    Setting("delegation.token.expiry.check.interval.ms", Kind.LONG, 3_600_000,
            "How often the controller removes expired tokens.", at_least(1)),
)

ACCESS = (
    Setting("security.inter.broker.protocol", Kind.STRING, "PLAINTEXT",
            "Brokers use the listener of this name among themselves, in place of `inter.broker.listener.name`.",
            _in_any_case("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")),
    Setting("sasl.mechanism.inter.broker.protocol", Kind.STRING, "GSSAPI",
            "The mechanism with which brokers log in to each other. Unset, the first that is enabled."),
    Setting("authorizer.class.name", Kind.STRING, "", f"`{AUTHORIZERS[0]}` switches ACLs on.",
            Rule("", lambda name: None if name in ("", *AUTHORIZERS) else f"Odradek has only {AUTHORIZERS[0]}")),
    Setting("super.users", Kind.STRING, None, "Principals that may do everything, separated by semicolons."),
    Setting("allow.everyone.if.no.acl.found", Kind.BOOLEAN, False, "Whether a resource with no ACL is open to all."),
    Setting("allow.everyone.to.administer.cluster", Kind.BOOLEAN, True,
            "Whether that also opens credentials, other users' tokens, ACLs, quotas, broker settings and the APIs "
            "between brokers. `--security` turns it off.", ours=True),
    Setting("allow.security.downgrade", Kind.BOOLEAN, False,
            "Whether a data folder that has run with TLS, SASL or an authorizer may start without.", ours=True),
    Setting("quota.window.num", Kind.INT, 11,
            "A client can save up its quota for one window less than this.", at_least(1)),
    Setting("quota.window.size.seconds", Kind.INT, 1, "The length of such a window.", at_least(1)),
)
# fmt: on

PER_LISTENER = frozenset(row.name for row in (*TLS, *SASL))
PER_MECHANISM = frozenset(
    {"sasl.jaas.config", "sasl.server.callback.handler.class", "connections.max.reauth.ms"}
    | {name for name in PER_LISTENER if name.startswith("sasl.oauthbearer.")}
)
_PREFIXED = re.compile(rf"listener\.name\.([^.]+)\.(?:({'|'.join(MECHANISMS).lower()})\.)?(.+)")


def without_prefix(name: str) -> tuple[str, str | None, str] | None:
    """The listener, mechanism and setting of a name such as `listener.name.public.plain.sasl.jaas.config`."""
    match = _PREFIXED.fullmatch(name)
    if match is None or match[3] not in PER_LISTENER:
        return None
    return match[1].upper(), match[2] and match[2].upper(), match[3]
