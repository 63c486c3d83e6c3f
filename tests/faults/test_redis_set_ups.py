import subprocess
from contextlib import closing, contextmanager

import redis

from tests.support.fleet import Fleet, RedisServer, free_port
from tests.support.sandboxes import until
from toolfleet_scheduler.operations import Operations
from toolfleet_scheduler.planner.draft import Rules
from toolfleet_scheduler.store.store import Store


@contextmanager
def sentinel_for(master):
    port, config = free_port(), master.folder / "sentinel.conf"
    config.write_text(
        f"bind 127.0.0.1\nport {port}\ndir {master.folder}\nlogfile sentinel.log\n"
        f"sentinel monitor fleet 127.0.0.1 {master.port} 1\n"
        "sentinel down-after-milliseconds fleet 2000\nsentinel failover-timeout fleet 5000\n"
    )
    with subprocess.Popen([master.process.args[0], config, "--sentinel"]) as process:
        try:
            until(lambda: "known-replica" in config.read_text())
            yield port
        finally:
            process.kill()


def is_master(server):
    return server.client.info("replication")["role"] == "master"


def test_a_call_outlasts_a_sentinel_failover(shop, tmp_path):
    master = shop.redis
    master.client.config_set("repl-diskless-sync-delay", 0)
    with closing(RedisServer(tmp_path / "replica", "--replicaof", "127.0.0.1", str(master.port))) as replica:
        until(lambda: replica.client.info("replication")["master_link_status"] == "up")
        with sentinel_for(master) as port:
            # The first Sentinel of the two is not running.
            url = f"sentinel://127.0.0.1:{free_port()}/0;sentinel://127.0.0.1:{port}/0?master_name=fleet"
            shop.env["TOOLFLEET_REDIS_URL"] = url
            shop.up()
            shop.begin()
            until(lambda: replica.client.exists("tf:containers"))
            master.kill()
            shop.recorder.open()
            until(lambda: is_master(replica))
            with closing(redis.Redis("127.0.0.1", port)) as sentinel:
                until(lambda: sentinel.sentinel_master("fleet")["port"] == replica.port)
            shop.operations = Operations(Store(url, Rules()))
            shop.charged_once()
            shop.start("B", id="B")
            shop.charged_once("B")
            assert [process.poll() for process in shop.processes] == [None, None]
            for process in shop.processes:
                process.terminate()
            assert [process.wait(60) for process in shop.processes] == [0, 0]


def test_a_worker_refuses_a_redis_that_may_lose_runs_unless_told_to_accept_it(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.redis.client.config_set("appendonly", "no", "maxmemory-policy", "allkeys-lru")
        refused = fleet.command("worker")
        said = " ".join(refused.stderr.split())
        assert refused.returncode == 4 and "Traceback" not in said
        for fix in ("maxmemory-policy noeviction", "appendonly yes", "TOOLFLEET_ACCEPT_UNSAFE_REDIS=true"):
            assert fix in said
        fleet.worker(TOOLFLEET_ACCEPT_UNSAFE_REDIS="true")
