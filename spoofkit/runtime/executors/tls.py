"""Keeps an I/O error on one TLS socket from being raised again by the other sockets of the same thread.

With OpenSSL 3.6, a failed system call adds an entry to the thread's error queue, and CPython raises the `OSError`
without removing that entry. The next non-blocking read that finds no data, on any socket, then raises the same error
instead of `SSLWantReadError`, so Dask closes a working connection.

Workers and nannies load this module as a Dask preload.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import wraps


def _clear_error_queue() -> None:
    """Empty this thread's OpenSSL error queue. `ssl` has no function for it, but does so when `set_ciphers` fails."""
    with suppress(ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no-such-cipher")


def _clear_queue_on_error[**Parameters, Result](method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Wrap `method` so that it clears the error queue before it raises the `OSError` of a system call."""

    @wraps(method)
    def call_method(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return method(*args, **kwargs)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):  # CPython clears the queue when it raises SSLError
                _clear_error_queue()
            raise

    return call_method


class _IsolatedSocket(ssl.SSLSocket):
    """A TLS socket that leaves the error queue empty. `recv` and `recv_into` call `read`; `sendall` calls `send`."""

    do_handshake = _clear_queue_on_error(ssl.SSLSocket.do_handshake)
    read = _clear_queue_on_error(ssl.SSLSocket.read)
    send = _clear_queue_on_error(ssl.SSLSocket.send)
    write = _clear_queue_on_error(ssl.SSLSocket.write)
    unwrap = _clear_queue_on_error(ssl.SSLSocket.unwrap)


def isolate_tls_errors() -> None:
    """Make each TLS socket that this process creates after the call clear the error queue when its I/O fails."""
    ssl.SSLContext.sslsocket_class = _IsolatedSocket


def dask_setup(server: object) -> None:
    """Dask's preload hook, which runs before `server`, a worker or a nanny, opens a connection."""
    isolate_tls_errors()
