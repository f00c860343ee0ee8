"""Every API that has a declaration, by key. Kafka's counterpart is `ApiKeys`."""

import pkgutil
from importlib import import_module

from odradek.wire import messages
from odradek.wire.declaration import Api, Request

__all__ = ["APIS", "Api"]


def _declared_apis() -> dict[int, Api]:
    apis = {}
    for module in pkgutil.iter_modules(messages.__path__):
        for member in vars(import_module(f"{messages.__name__}.{module.name}")).values():
            if isinstance(member, type) and issubclass(member, Request) and member is not Request:
                apis[member.api.key] = member.api
    return dict(sorted(apis.items()))


APIS = _declared_apis()
