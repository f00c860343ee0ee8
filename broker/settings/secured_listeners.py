"""Which TLS and SASL settings hold on one listener, and whether they make sense. No file is read here."""

from collections.abc import Sequence

from odradek.broker.settings.listeners import ListenerSpec, inter_broker_listener_name
from odradek.broker.settings.security_table import MECHANISMS, PER_LISTENER, without_prefix
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

_KAFKAS_OWN = "org.apache.kafka."
PLUG_INS = (
    "principal.builder.class",
    "ssl.engine.factory.class",
    "sasl.server.callback.handler.class",
    "sasl.oauthbearer.jwt.validator.class",
)


def own_texts(settings: Settings, listener: str, mechanism: str | None = None) -> dict[str, str]:
    """What is set with exactly this prefix, by the name without it."""
    parsed = ((without_prefix(name), text) for name, text in settings.static.items())
    return {parts[2]: text for parts, text in parsed if parts and parts[:2] == (listener, mechanism)}


def texts_for(settings: Settings, listener: str, mechanism: str | None = None) -> dict[str, str]:
    """The security settings of one listener. A mechanism's prefix beats the listener's, which beats none."""
    texts = {name: text for name, text in settings.static.items() if name in PER_LISTENER}
    return texts | own_texts(settings, listener) | own_texts(settings, listener, mechanism)


def mechanisms_of(settings: Settings, listener: str) -> list[str]:
    """The SASL mechanisms of a listener.

    Kerberos is left out. Refusing it protects no less, so the others may go on without it.
    """
    enabled = Settings(texts_for(settings, listener))["sasl.enabled.mechanisms"]
    if unknown := [name for name in enabled if name.upper() not in (*MECHANISMS, "GSSAPI", "")]:
        raise BadSetting(
            f"sasl.enabled.mechanisms names {unknown[0]!r}, and Odradek has {', '.join(MECHANISMS)}",
            "sasl.enabled.mechanisms",
        )
    return [name.upper() for name in enabled if name.upper() in MECHANISMS]


def client_auth_of(settings: Settings, listener: str, protocol: str) -> str:
    """Whether a listener asks for certificates. SASL_SSL heeds only the listener's own setting (KIP-684)."""
    texts = texts_for(settings, listener) if protocol == "SSL" else own_texts(settings, listener)
    return texts.get("ssl.client.auth", "none").strip().lower()


def check_security(settings: Settings, listeners: Sequence[ListenerSpec]) -> None:
    """Raises BadSetting for what would protect less than its author believes."""
    secured = [listener for listener in listeners if listener.protocol != "PLAINTEXT"]
    for name, text in settings.static.items():
        is_foreign = name.endswith(PLUG_INS) and text and not text.startswith(_KAFKAS_OWN)
        if is_foreign and (secured or settings["authorizer.class.name"]):
            raise BadSetting(f"{name} names a Java class, which Odradek cannot run", name)
        is_guarded = name in PER_LISTENER or without_prefix(name)
        if secured and is_guarded and "${" in text and "config.providers" in settings.static:
            raise BadSetting(f"{name} takes its value from a config provider, which Odradek lacks", name)
    for listener in secured:
        Settings(texts_for(settings, listener.name))
        if listener.protocol.startswith("SASL") and not mechanisms_of(settings, listener.name):
            raise BadSetting(
                f"listener {listener.name} needs sasl.enabled.mechanisms, with some of {', '.join(MECHANISMS)}",
                "listeners",
            )
    if settings.is_set("security.inter.broker.protocol") and settings["inter.broker.listener.name"]:
        wanted, named = settings["security.inter.broker.protocol"].upper(), inter_broker_listener_name(settings)
        if any(listener.name == named and listener.protocol != wanted for listener in listeners):
            raise BadSetting(
                "set only one of inter.broker.listener.name and security.inter.broker.protocol",
                "security.inter.broker.protocol",
            )


def allows_anonymous(settings: Settings, listener: ListenerSpec) -> bool:
    if listener.protocol == "SSL":
        return client_auth_of(settings, listener.name, "SSL") != "required"
    return listener.protocol == "PLAINTEXT"
