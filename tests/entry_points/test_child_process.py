"""The life of the child process, seen from scripts that are free to die, fork and be interrupted."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from tests.entry_points.programs import output_of
from tests.support.waiting import wait_until

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="forks or sends Unix signals")


def modules_loaded_by(statement):
    script = f"import sys; before = set(sys.modules); {statement}; print(*set(sys.modules) - before)"
    return set(output_of(sys.executable, "-P", "-c", script).split())


def test_importing_loads_nothing_heavy():
    assert modules_loaded_by("import odradek") == {"odradek"}
    heavy = {"trio", "asyncio", "click", "construct", "sqlite3", "odradek.wire"}
    assert modules_loaded_by("from odradek import Cluster") & heavy == set()


@posix_only
def test_a_killed_parent_leaves_no_cluster_even_if_a_forked_worker_lives_on(tmp_path):
    script = """
        import os, sys, warnings
        from odradek import Cluster, ClusterError

        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside a thread
        with Cluster() as cluster:
            if os.fork() == 0:
                try:
                    cluster.create_topic("t")
                except ClusterError as refusal:
                    cluster.stop()
                    print(refusal, cluster.data_dir, sep="\\n", flush=True)
                sys.stdin.read()
                os._exit(0)
            sys.stdin.read()
    """
    command = [sys.executable, "-c", dedent(script)]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        assert "forked worker" in parent.stdout.readline()
        folder = Path(parent.stdout.readline().strip())
        assert folder.exists()
        os.kill(parent.pid, signal.SIGKILL)
        wait_until(lambda: not folder.exists())


@posix_only
@pytest.mark.toolchain
def test_the_child_is_reused_survives_ctrl_c_and_is_replaced_when_it_dies(tmp_path):
    script = """
        import os, pathlib, signal
        from odradek import Cluster, ClusterError
        from odradek.cluster.child_process import shared_child

        pathlib.Path("trio.py").write_text("raise SystemExit('a file of the user was imported')")
        with Cluster() as first:
            child = shared_child()
            signal.signal(signal.SIGINT, lambda *_: None)
            os.killpg(0, signal.SIGINT)
            with Cluster():
                assert shared_child() is child
            os.kill(child.pid, signal.SIGKILL)
            try:
                first.create_topic("t")
            except ClusterError as error:
                print(error)
        assert not first.data_dir.exists()

        last = Cluster()
        last.start()  # and never stopped
        last.create_topic("t")
        print(last.data_dir)
    """
    # A session of its own, so that the script's Ctrl-C reaches nothing but the script.
    printed = output_of(sys.executable, "-c", dedent(script), cwd=tmp_path, start_new_session=True)
    failure, last_folder = printed.splitlines()
    assert "has ended with status -9" in failure
    assert not Path(last_folder).exists()
