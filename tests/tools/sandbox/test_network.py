"""Host lists. Every server here is one that the test starts on loopback."""

import asyncio
import socket
import ssl
import sysconfig
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.sandboxes import call, output_of, python, typescript
from toolfleet_tools.network.layout import Layout
from toolfleet_tools.network.proxy import Proxy
from toolfleet_tools.network.rules import Rules, split_authority
from toolfleet_tools.sandbox.contract import Environment, Layer

LISTED = Environment("python", network="listed")
FETCH = python("import urllib.request\ndef run(url): return urllib.request.urlopen(url).read().decode()")


@pytest.fixture
def secure_site(make_site, tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "site.pem").write_bytes(certificate + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem")
    site = make_site(context)
    site.certificate = certificate.decode()
    return site


def test_pythons_clients_work_unchanged(isolated, site, secure_site):
    code = python(
        """
        import httpx, requests, ssl, urllib.request
        def run(input):
            with open("ca.pem", "w") as file:
                file.write(input["ca"])
            tls = ssl.create_default_context(cafile="ca.pem")
            with httpx.Client(verify=tls) as client, requests.Session() as session:
                return [
                    [
                        client.post(f"{url}/a?b", content="1").text,
                        session.post(f"{url}/a?b", data="1", verify="ca.pem").text,
                        urllib.request.urlopen(f"{url}/a?b", b"1", context=tls).read().decode(),
                    ]
                    for url in input["urls"] * 2
                ]
        """
    )
    with_clients = Environment("python", layer=Layer(Path(sysconfig.get_path("purelib"))), network="listed")
    input = {"ca": secure_site.certificate, "urls": [site.url, secure_site.url]}
    result = call(isolated, code, input, with_clients, hosts=(site.authority, f"localhost:{secure_site.port}"))
    assert output_of(result) == [["POST /a?b 1"] * 3] * 4


def test_denos_fetch_works_unchanged(isolated, site, secure_site, make_site):
    code = typescript(
        """
        export async function run({ ca, plain, secure, unlisted }) {
          const client = Deno.createHttpClient({ caCerts: [ca] });
          const long = await fetch(plain, { method: "POST", body: "x".repeat(3e6) });
          const text = await (await fetch(secure, { client })).text();
          return [(await long.text()).length, text, (await fetch(unlisted)).status];
        }
        """
    )
    other = make_site()
    input = {"ca": secure_site.certificate, "plain": site.url, "secure": secure_site.url, "unlisted": other.url}
    hosts = (site.authority, f"localhost:{secure_site.port}")
    result = call(isolated, code, input, Environment("typescript", network="listed"), hosts=hosts)
    assert output_of(result) == [len("POST / ") + 3_000_000, "GET / ", 403]
    assert f'Add "{other.authority}"' in result.log
    assert other.paths == []


@pytest.mark.parametrize("route", ["{other}", "{site}/to/{other}", "https://localhost:{port}"])
def test_a_second_host_is_refused_with_the_line_to_add(isolated, site, make_site, route):
    other = make_site()
    url = route.format(site=site.url, other=other.url, port=other.port)
    result = call(isolated, FETCH, url, LISTED, hosts=(site.authority,))
    assert result.ending == "raised"
    assert f':{other.port}" to its `network` list' in result.message
    assert other.paths == []


def test_a_raw_socket_reaches_nothing(isolated, site):
    code = python("import socket\ndef run(port): socket.create_connection(('127.0.0.1', port))")
    assert "ConnectionRefusedError" in call(isolated, code, site.port, LISTED, hosts=(site.authority,)).message


def test_a_list_lasts_for_its_own_call_only(isolated, site):
    assert output_of(call(isolated, FETCH, site.url, LISTED, hosts=(site.authority,))) == "GET / "
    assert call(isolated, FETCH, site.url, LISTED).ending == "raised"


def test_a_listed_name_that_leads_to_loopback_is_refused(isolated, site):
    name = f"127.1:{site.port}"  # not an address to us, but the resolver makes one of it
    result = call(isolated, FETCH, f"http://{name}", LISTED, hosts=(name,))
    assert f'add "{site.authority}"' in result.message
    assert site.paths == []


def test_a_forward_serves_clients_with_and_without_a_proxy(isolated, site):
    code = python(
        """
        import socket, urllib.request
        def run(url):
            with socket.create_connection(("127.0.0.1", 15432)) as raw:
                raw.sendall(b"GET /raw HTTP/1.0\\r\\n\\r\\n")
                answer = raw.makefile().read()
            return [answer[-9:]] + [urllib.request.urlopen(each).status for each in ("http://127.0.0.1:15432", url)]
        """
    )
    result = call(isolated, code, f"http://127.1:{site.port}", LISTED, forwards=((15432, "127.1", site.port),))
    assert output_of(result) == ["GET /raw ", 200, 200]


def test_a_host_that_is_down_is_named(isolated):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        assert (
            f"{place} could not be reached" in call(isolated, FETCH, f"http://{place}", LISTED, hosts=(place,)).message
        )


def ask_proxy(folder, hosts, request):
    """The first line of the answer of a proxy for which every name is loopback."""

    async def resolve(host, port):
        return ["127.0.0.1"]

    async def ask():
        async with await asyncio.start_server(Proxy(layout, resolve).serve, "127.0.0.1") as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(request.encode() + b"\r\n\r\n")
            answer = await reader.readline()
            writer.close()
            return int(answer.split()[1])

    layout = Layout(folder)
    layout.door.mkdir(exist_ok=True)
    if hosts is not None:
        layout.rules.write_bytes(msgspec.json.encode(Rules(hosts, (), 0)))
    return asyncio.run(ask())


def test_a_name_leads_to_a_private_address_only_if_the_list_names_that_too(tmp_path, site):
    request = f"GET http://api.example.test:{site.port}/ HTTP/1.1"
    assert ask_proxy(tmp_path, ("*.example.test",), request) == 403
    assert ask_proxy(tmp_path, ("*.example.test", "127.0.0.1:1"), request) == 403
    assert site.paths == []
    assert ask_proxy(tmp_path, ("*.example.test", site.authority), request) == 200


def test_a_gate_is_closed_until_its_call_is_sent(tmp_path, site):
    assert ask_proxy(tmp_path, None, f"CONNECT {site.authority} HTTP/1.1") == 403


@pytest.mark.parametrize(
    "line", ["hello", "GET / HTTP/1.1", "CONNECT localhost:99999 HTTP/1.1", "CONNECT a..b HTTP/1.1"]
)
def test_what_is_not_a_proxy_request_is_refused(tmp_path, line):
    assert ask_proxy(tmp_path, (), line) == 400


@pytest.mark.parametrize(
    ("entry", "authority", "is_listed"),
    [
        ("api.example.com", "API.Example.com.:8443", True),
        ("api.example.com", "api.example.com.example.net:443", False),
        ("api.example.com:443", "api.example.com:80", False),
        ("*.example.com", "a.b.example.com:443", True),
        ("*.example.com", "example.com:443", False),
        ("*.example.com", "notexample.com:443", False),
        ("bücher.example", "xn--bcher-kva.example:443", True),
        ("[::1]:80", "[0:0::1]:80", True),
        ("::1", "[::1]:80", True),
    ],
)
def test_entries_match_as_documented(entry, authority, is_listed):
    assert Rules((entry,), (), 0).lists(*split_authority(authority)) is is_listed


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.2",
        "0.0.0.0",
        "10.0.0.1",
        "100.64.0.1",
        "169.254.0.1",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "fe80::1%lo",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_no_name_may_lead_to_an_address_that_is_not_public(address):
    assert not Rules(("api.example.com",), (), 0).allows(address, 443)


def test_a_name_may_lead_to_a_public_address():
    assert Rules(("api.example.com",), (), 0).allows("93.184.215.14", 443)
