"""Notices, and stops, every attempt of this process to look up or reach another computer."""

import contextlib
import ipaddress
import sys

_watchers = []


def is_this_computer(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "", "localhost")


def _audit_connection(event, args):
    if not _watchers:
        return
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = args[0]
    else:
        return
    if not is_this_computer(host):
        _watchers[-1].append(host)
        raise OSError(f"A test tried to reach {host}.")


sys.addaudithook(_audit_connection)


@contextlib.contextmanager
def record_connections():
    _watchers.append(attempts := [])
    try:
        yield attempts
    finally:
        _watchers.pop()
