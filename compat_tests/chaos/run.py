"""One run: load the cluster, do each fault and heal it, read everything back, and check the history."""

import faulthandler
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from random import Random

import msgspec
from confluent_kafka import KafkaException

from compat_tests.chaos import clients
from compat_tests.chaos.clients import COPIERS, COPIES, EVENTS, PARTITIONS, READERS, TOPICS, Workload
from compat_tests.chaos.end_offsets import EndOffsets
from compat_tests.chaos.ensemble import PATIENCE_S, Ensemble
from compat_tests.chaos.nemesis import Nemesis
from compat_tests.chaos.threads import on_a_thread
from compat_tests.reference import ZooKeeper
from odradek.history.checker import Violation, check
from odradek.history.events import Commit, Copy, FinalRead, Outcome, Send, Transaction
from tests.broker.metadata.requests import create, topic
from tests.support.waiting import wait_until

_EVERY_PARTITION = [(EVENTS, index) for index in range(PARTITIONS)]
_EVERY_CLIENT = [*_EVERY_PARTITION, "transactor", "copier", "reader"]


def run_chaos(folder, faults, seed):
    """Returns the violations. The brokers' logs and data, and the history, are left in `folder`."""
    with ZooKeeper(folder=folder / "zookeeper") as zookeeper, Ensemble(zookeeper, folder) as ensemble:
        run = _Run(ensemble, seed)
        try:
            run.begin()
            run.rage(faults)
            run.finish()
        except Exception as failure:
            failure.add_note(f"Violations until then: {check(run.history, min_acks=0)[:10]}")
            raise
        finally:
            run.abandon()
            (folder / "history.json").write_bytes(msgspec.json.encode(run.history.events))
        print(_summary(run.history, faults))
        return check(run.history, min_acks=faults) + list(_seen_from_the_files(ensemble))


class _Run:
    def __init__(self, ensemble, seed):
        self._ensemble = ensemble
        self._seed = seed
        self._workload = Workload(ensemble.bootstrap_servers)
        self.history = self._workload.history
        self._end_offsets = EndOffsets(ensemble, self.history)
        self._copy_is_done = threading.Event()
        self._clients = []

    def begin(self):
        workload = self._workload
        self._ensemble.heal()
        created = self._ensemble.brokers[0].ask(create(*(topic(name, PARTITIONS, 3) for name in TOPICS)), timeout_s=40)
        assert not any(each.error_code for each in created.topics)
        self._clients = [
            on_a_thread(clients.write_idempotently, workload, Random(f"{self._seed} writer")),
            on_a_thread(clients.write_transactions, workload, Random(f"{self._seed} transactor")),
            on_a_thread(clients.read_and_commit, workload),
            on_a_thread(self._end_offsets.watch, workload.finishing, Random(f"{self._seed} watcher")),
            on_a_thread(clients.copy_exactly_once, workload, self._copy_is_done.is_set),
        ]
        self._wait_for(_EVERY_CLIENT)

    def rage(self, count):
        """Every client must get something done between two faults, or a broken cluster would pass by doing nothing."""
        nemesis = Nemesis(self._ensemble, Random(self._seed), lambda: self._wait_for(_EVERY_PARTITION))
        for number, fault in enumerate(nemesis.plan(count), 1):
            print(f"{time.strftime('%H:%M:%S')} ({time.monotonic():.1f}) fault {number}: {fault.__name__}", flush=True)
            fault()
            self._ensemble.heal()
            self._wait_for(_EVERY_CLIENT)

    def finish(self):
        workload = self._workload
        *others, copier = self._clients
        workload.finishing.set()
        for client in others:
            client.result(PATIENCE_S)
        with workload.consumer(COPIERS) as consumer:
            wait_until(lambda: self._has_copied_all(consumer), PATIENCE_S, "the copier to reach the end")
        self._copy_is_done.set()
        copier.result(PATIENCE_S)
        self.history.add(Copy(source=EVENTS, target=COPIES))
        wait_until(self._end_offsets.are_stable, PATIENCE_S, "every transaction to end")
        with workload.consumer(READERS) as consumer:
            clients.read_committed_offsets(workload, consumer, PATIENCE_S)
        for name in TOPICS:
            for index, records in clients.read_to_the_end(workload, name).items():
                self.history.add(FinalRead(topic=name, partition=index, records=records))
        self._ensemble.heal()

    def abandon(self):
        self._workload.finishing.set()
        self._copy_is_done.set()

    def _has_copied_all(self, consumer):
        with suppress(KafkaException):
            self._end_offsets.refresh(self._ensemble.brokers[0])
            committed = consumer.committed(clients.every_partition([EVENTS]), timeout=5)
            return all(each.offset == self._end_offsets.latest(EVENTS, each.partition) for each in committed)
        return False

    def _wait_for(self, names):
        successes = self._workload.successes
        before = {name: successes[name] for name in names}
        deadline = time.monotonic() + PATIENCE_S
        while stuck := [name for name in names if successes[name] < before[name] + 2]:  # one may have been under way
            if time.monotonic() > deadline:
                faulthandler.dump_traceback(sys.__stderr__)  # shows which call each client is in
                raise AssertionError(f"no progress for {PATIENCE_S} s: {stuck}")
            for client in self._clients:
                if client.done():
                    client.result()
            time.sleep(0.05)


def _seen_from_the_files(ensemble):
    for broker in ensemble.brokers:
        if "Traceback" in broker.log.read_text():
            yield Violation("no_internal_error", f"{broker.log} has a traceback")
    for name in TOPICS:
        for index in range(PARTITIONS):
            copies = {broker.stored(name, index) for broker in ensemble.brokers}
            if len(copies) > 1 or not all(copies):
                yield Violation("same_records", f"the replicas of {name}-{index} differ")


def _summary(history, faults):
    acknowledged = sum(send.outcome is Outcome.OK for send in history.all(Send))
    commits = sum(commit.outcome is Outcome.OK for commit in history.all(Commit))
    ends = Counter(transaction.outcome for transaction in history.all(Transaction))
    return (
        f"{faults} faults, {acknowledged} acknowledged writes, {commits} offset commits; transactions: "
        f"{ends[Outcome.OK]} committed, {ends[Outcome.FAILED]} aborted, {ends[Outcome.UNKNOWN]} fenced or unknown"
    )
