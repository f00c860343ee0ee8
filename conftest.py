"""Command-line options of compat_tests. pytest reads options only from the conftest.py at the root."""


def pytest_addoption(parser):
    group = parser.getgroup("compat_tests", "which broker compat_tests run against (default: `odradek serve`)")
    group.addoption(
        "--bootstrap-server",
        metavar="HOST:PORT",
        help="a broker that is already running; tests that kill it or read its files are skipped",
    )
    group.addoption("--reference-kafka", action="store_true", help="fetch and start Apache Kafka")
    group.addoption("--brokers", type=int, default=1, metavar="N", help="how many brokers to start (default: 1)")
