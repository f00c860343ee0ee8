"""Serves the mock cluster that librdkafka brings along, and prints its addresses.

With --faulty it refuses every commit of offsets. The Python client has no call for that, so it is librdkafka's own.
"""

import ctypes
import sys
import threading

import confluent_kafka

OFFSET_COMMIT, INVALID_COMMIT_OFFSET_SIZE, TIMES = 8, 28, 5000


def refuse_commits():
    """Make a cluster with the fault. Returns its addresses."""
    library = ctypes.CDLL(confluent_kafka.cimpl.__file__)
    library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    owner = library.rd_kafka_new(0, None, ctypes.create_string_buffer(512), ctypes.c_size_t(512))
    cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(ctypes.c_void_p(owner), 3))
    errors = (ctypes.c_int * TIMES)(*[INVALID_COMMIT_OFFSET_SIZE] * TIMES)
    library.rd_kafka_mock_push_request_errors_array(cluster, OFFSET_COMMIT, ctypes.c_size_t(TIMES), errors)
    return library.rd_kafka_mock_cluster_bootstraps(cluster).decode()


if __name__ == "__main__":
    if sys.argv[1:] == ["--faulty"]:
        addresses = refuse_commits()
    else:
        owner = confluent_kafka.Producer({"test.mock.num.brokers": 3, "log_level": 0})
        addresses = ",".join(f"{each.host}:{each.port}" for each in owner.list_topics(timeout=60).brokers.values())
    print(addresses, flush=True)
    threading.Event().wait()
