import select
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from spoofkit.runtime.executors.tls import isolate_tls_errors

distributed = pytest.importorskip("distributed")


@pytest.fixture
def connect_pair(monkeypatch):
    """A function that returns the client and server sockets of a new TLS connection on loopback."""
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    isolate_tls_errors()
    security = distributed.Security.temporary()
    client_context = security.get_connection_args("client")["ssl_context"]
    server_context = security.get_listen_args("scheduler")["ssl_context"]
    with ExitStack() as stack, socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:

        def connect_sockets():
            connection = socket.create_connection(listener.getsockname())
            handshake = pool.submit(server_context.wrap_socket, listener.accept()[0], server_side=True)
            client = stack.enter_context(client_context.wrap_socket(connection))
            return client, stack.enter_context(handshake.result())

        yield connect_sockets


@pytest.mark.parametrize("method_name", ["send", "sendall", "write"])
def test_a_failed_write_does_not_affect_another_socket(connect_pair, method_name):
    reset_client, reset_server = connect_pair()
    client, server = connect_pair()
    reset_client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # close() sends RST
    reset_client.close()
    assert select.select([reset_server], [], [], 10)[0]
    with pytest.raises(ConnectionError):
        getattr(reset_server, method_name)(b"lost")

    server.setblocking(False)
    with pytest.raises(ssl.SSLWantReadError):
        server.recv_into(bytearray(8))
    server.settimeout(10)
    client.sendall(b"received")
    assert server.recv(8) == b"received"
