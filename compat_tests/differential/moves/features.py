"""Features, unregistering, subscriptions to client metrics, and tokens on a listener that allows none.

All scripts share these, so no move changes any.
"""

_FEATURES = ("group.version", "transaction.version", "share.version", "streams.version", "kraft.version")
_CLIENT_METRICS = 16
_SUBSCRIPTION_VALUES = {
    "metrics": ("*", "a,b", "a,,b", ""),
    "interval.ms": ("100", "99", "3600001", "soon"),
    "match": ("client_id=a.*", "client_id", "colour=red", "client_id=(", ""),
    "colour": ("red",),
}


def update_features(world):
    def update():
        name, level = world.usually((world.pick(*_FEATURES), world.pick(0, 1, 2)), ("@f", 1), ("metadata.version", 32))
        return {"feature": name, "max_version_level": level, "upgrade_type": world.usually(world.pick(1, 2, 3), 0)}

    updates = [update() for _ in range(world.pick(1, 1, 2, 3))]
    return "UpdateFeatures", {"feature_updates": updates, "validate_only": True}, (1, 2)


def unregister_nobody(world):
    return "UnregisterBroker", {"broker_id": world.pick(-1, 7, 1000)}


def try_subscription(world):
    resource = {"resource_type": _CLIENT_METRICS, "resource_name": world.usually("@s", "")}
    if world.chance(0.2):
        return "DescribeConfigs", {"resources": [resource | {"configuration_keys": None}], "include_synonyms": True}
    api, name = world.pick("AlterConfigs", "IncrementalAlterConfigs"), world.pick(*_SUBSCRIPTION_VALUES)
    config = {"name": name, "value": world.pick(*_SUBSCRIPTION_VALUES[name])}
    if api == "IncrementalAlterConfigs":
        config["config_operation"] = world.usually(0, 1, 2, 3)
    return api, {"resources": [resource | {"configs": [config]}], "validate_only": True}


def tokens(world):
    user = {"principal_type": world.usually("User", "Group"), "principal_name": "@u"}
    return world.pick(
        ("CreateDelegationToken", {"owner_principal_name": world.pick("", "@u"), "renewers": [user]}),
        ("RenewDelegationToken", {"hmac": b"guessed"}),
        ("ExpireDelegationToken", {"hmac": b"guessed"}),
        ("DescribeDelegationToken", {"owners": world.pick(None, [user])}),
    )
