"""The faults. Each lasts while the clients go on working, and the run heals it before the next."""

import os
import signal
import time


class Nemesis:
    """A seed fixes the order of the faults, their victims and their lengths. The rest is up to the scheduler."""

    def __init__(self, ensemble, random, wait_for_writes):
        self._ensemble = ensemble
        self._random = random
        self._wait_for_writes = wait_for_writes

    def plan(self, count):
        """A short run takes the first few. A longer one deals all of them again and again, shuffled."""
        deck = [self.kill_controller, self.pause_broker, self.restart_zookeeper, self.rolling_restart]
        deck += [self.kill_broker, self.pause_controller, self.kill_all, self.kill_two_in_a_row]
        deck += [self.pause_zookeeper, self.kill_broker_and_zookeeper]
        planned = list(deck)
        while len(planned) < count:
            planned += self._random.sample(deck, len(deck))
        return planned[:count]

    def kill_broker(self):
        """Half of them come back at once, within their session."""
        self._any_broker().kill()
        if self._random.random() < 0.5:
            self._wait_for_writes()

    def kill_controller(self):
        self._ensemble.controller().kill()
        self._wait_for_writes()

    def kill_two_in_a_row(self):
        """The second has just taken over from the first. The third is then below the minimum ISR."""
        for broker in self._random.sample(self._ensemble.brokers, 2):
            broker.kill()
            self._linger(0.5)

    def kill_all(self):
        for broker in self._ensemble.brokers:
            broker.kill()

    def pause_broker(self):
        self._pause(self._any_broker())

    def pause_controller(self):
        self._pause(self._ensemble.controller())

    def rolling_restart(self):
        for broker in self._random.sample(self._ensemble.brokers, 3):
            broker.stop()
            self._ensemble.heal()

    def restart_zookeeper(self):
        self._ensemble.zookeeper.kill()
        self._linger(1)

    def pause_zookeeper(self):
        os.kill(self._ensemble.zookeeper.process.pid, signal.SIGSTOP)
        self._linger(4)

    def kill_broker_and_zookeeper(self):
        """The failover is cut short, or cannot begin."""
        self._any_broker().kill()
        self._linger(0.05)
        self._ensemble.zookeeper.kill()
        self._linger(1)

    def _pause(self, broker):
        """Most wake up replaced, still believing that they lead, with old requests in their sockets."""
        broker.pause()
        self._linger(2)
        if self._random.random() < 0.75:
            self._wait_for_writes()

    def _any_broker(self):
        return self._random.choice(self._ensemble.brokers)

    def _linger(self, longest_s):
        time.sleep(self._random.uniform(0, longest_s))
