"""Ports that riskscope's servers listen on."""

import os
import socket

from expectations.errors import InputError


def listen(host: str, port: int, option: str) -> socket.socket:
    """A listening socket, or a message that names the command-line option with which to choose another port."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another with {option}.") from None
    # Otherwise a small page can wait 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
