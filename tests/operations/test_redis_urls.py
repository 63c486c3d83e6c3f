import subprocess

import pytest
from kombu.exceptions import OperationalError

from tests.support.fleet import Fleet, free_port
from toolfleet.settings import read_settings
from toolfleet_language.errors import InvalidError, UnavailableError
from toolfleet_scheduler.store.connection import Connection
from toolfleet_worker.app import make_app

PASSWORD = "p%40ss%2Fword"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Its Redis also speaks TLS, with a certificate for `localhost` and not for its address."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
    subprocess.run([*make.split(), *names], cwd=folder, check=True, capture_output=True)
    with Fleet(folder) as fleet:
        files = ("tls-cert-file", folder / "cert.pem", "tls-key-file", folder / "key.pem")
        fleet.redis.client.execute_command("CONFIG SET", *map(str, files), "tls-auth-clients", "no", "tls-port", port)
        fleet.redis.client.execute_command("ACL", "SETUSER", "fleet", "on", ">p@ss/word", "~*", "&*", "+@all")
        fleet.tls_port, fleet.trust = port, f"ssl_ca_certs={folder / 'cert.pem'}"
        yield fleet


def ask_store(url):
    connection = Connection(url)
    try:
        return connection.redis.client_info() if connection.call("PING") else None
    finally:
        connection.close()


def ask_celery(url):
    with make_app(url) as app, app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        return connection.default_channel.client.client_info()


both = pytest.mark.parametrize("ask", [ask_store, ask_celery])


@both
def test_a_certificate_that_nobody_vouches_for_is_refused(fleet, ask):
    with pytest.raises((UnavailableError, OperationalError), match=r"self.signed certificate"):
        ask(f"rediss://localhost:{fleet.tls_port}")


@both
def test_a_trusted_certificate_for_another_name_is_refused(fleet, ask):
    with pytest.raises((UnavailableError, OperationalError), match="mismatch"):
        ask(f"rediss://127.0.0.1:{fleet.tls_port}?{fleet.trust}")


@both
@pytest.mark.parametrize("url", ["fleet:{}@HOST/3", "fleet:{}@HOST?db=3&socket_timeout=20", "fleet@HOST/3?password={}"])
def test_the_store_and_celery_read_a_url_alike(fleet, ask, url):
    client = ask("redis://" + url.format(PASSWORD).replace("HOST", f"127.0.0.1:{fleet.redis.port}"))

    assert (client["user"], client["db"]) == ("fleet", 3)


def test_a_worker_runs_a_workflow_over_tls_with_its_url_and_secrets_in_files(fleet):
    url, secrets = fleet.folder / "url", fleet.folder / "worker.env"
    url.write_text(f"rediss://fleet:{PASSWORD}@localhost:{fleet.tls_port}/0?{fleet.trust}\n")
    secrets.write_text("A='from the $file'\nB=from the file\n")
    files = {"TOOLFLEET_REDIS_URL": "", "TOOLFLEET_REDIS_URL_FILE": url, "TOOLFLEET_SECRETS_FILE": secrets}
    fleet.deploy("""
        tools: [{id: t, config: {both: "{{ [env.A, env.B] }}"}, execute: "def run(input, config): return config"}]
        tasks: [{id: a, tool: t}]
    """)
    assert fleet.command("probe", "worker", env=files).returncode == 4
    fleet.worker(**files, B="from the environment")

    assert fleet.result(fleet.start()) == {"both": ["from the $file", "from the environment"]}
    assert [fleet.command("probe", role, env=files).returncode for role in ("worker", "scheduler")] == [0, 4]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["", "\r\n", " \n\n"])
def test_a_url_file_is_read_as_editors_save_it_and_yields_to_the_url_itself(tmp_path, monkeypatch, encoding, ending):
    (tmp_path / "url").write_text(f"redis://a{ending}", encoding)
    monkeypatch.delenv("TOOLFLEET_REDIS_URL", raising=False)
    monkeypatch.setenv("TOOLFLEET_REDIS_URL_FILE", str(tmp_path / "url"))

    assert (read_settings().redis_url, read_settings(redis_url="redis://b").redis_url) == ("redis://a", "redis://b")


@pytest.mark.parametrize(("text", "complaint"), [(None, "cannot read"), ("\n", "one URL"), ("a\nb", "one URL")])
def test_a_url_file_with_no_url_is_an_error_and_not_local_mode(tmp_path, monkeypatch, text, complaint):
    monkeypatch.delenv("TOOLFLEET_REDIS_URL", raising=False)
    if text:
        (tmp_path / "url").write_text(text)

    with pytest.raises(InvalidError, match=complaint):
        read_settings(redis_url_file=tmp_path / "url")
