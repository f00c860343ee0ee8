"""What all tests share. pytest reads command-line options only from the conftest.py at the root."""

import signal


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would each program that a test starts and interrupts."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    group = parser.getgroup("compat_tests", "which broker compat_tests run against (default: `odradek serve`)")
    group.addoption(
        "--bootstrap-server",
        metavar="HOST:PORT",
        help="a broker that is already running; tests that kill it or read its files are skipped",
    )
    group.addoption("--reference-kafka", action="store_true", help="fetch and start Apache Kafka")
    group.addoption("--brokers", type=int, default=1, metavar="N", help="how many brokers to start (default: 1)")
