"""A `Cluster` that stands for a Kafka which runs already, for `pytest --kafka-bootstrap-server`."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from odradek.cluster.child_process import shared_child
from odradek.cluster.cluster import Cluster
from odradek.cluster.operation import Channel, Steps, operation
from odradek.commands.pipe import LeaveKafka, UseKafka

_NEED_OWN_BROKERS = ("broker_config", "data_dir", "port", "security", "fail_on_findings")


class ExternalCluster(Cluster):
    """Its commands go over the protocol, and `stop` deletes what they have made."""

    def __init__(
        self,
        address: str,
        command_config: str | None,
        on_missing_control: Callable[[str], NoReturn],
        /,
        *arguments: Any,
        **options: Any,
    ) -> None:
        """`on_missing_control` is told what a test needs that only Odradek's own brokers can do."""
        options.pop("strict", None)  # Kafka is strict anyway
        super().__init__(*arguments, **options)
        for name in _NEED_OWN_BROKERS:
            if options.get(name):
                on_missing_control(f"the argument {name}")
        self._on_missing_control = on_missing_control
        self._use = UseKafka(
            bootstrap_servers=address,
            command_config=command_config,
            brokers=self._start.brokers or 1,
            config=self._start.config,
            seeds=self._start.seeds,
            log_level=self._start.log_level,
        )

    def _begin(self) -> Steps[Channel]:
        child = shared_child()
        channel = Channel(child, child.new_id(), self._on_missing_control)
        self._description = yield from channel.open(self._use)
        return channel

    @operation
    def stop(self) -> Steps[None]:
        """Stop the services, and delete the topics and groups of this handle. It warns of what is left behind."""
        channel, self._channel = self._channel, None
        if channel is not None and not channel.transport.inherited:
            for remark in (yield from channel.ask(LeaveKafka())):
                warnings.warn(remark, stacklevel=4)

    @property
    def data_dir(self) -> Path:
        self._on_missing_control("the brokers' files")
