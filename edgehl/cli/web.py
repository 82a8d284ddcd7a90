"""Serve the TV UI, playlists and the socket API over HTTP, with token authentication."""

import argparse
import errno
import logging
import socket
import sys
import threading
import webbrowser
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from edgehl.api.paths import get_default_socket_path
from edgehl.cli.socket_options import add_socket_option
from edgehl.config.settings import Settings
from edgehl.errors import EdgehlError
from edgehl.system import systemd
from edgehl.text import escape_controls
from edgehl.web.auth import AccessPolicy, load_token
from edgehl.web.lan import ALL_INTERFACES, check_qr_library, format_invitation, list_lan_addresses
from edgehl.web.log_filter import GatewayLogFilter

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8470


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_socket_option(parser)
    add(
        "--listen",
        type=_parse_address,
        default=(None, DEFAULT_PORT),
        metavar="HOST:PORT",
        help=f"default {LOOPBACK}:{DEFAULT_PORT}; 0.0.0.0 listens on all interfaces",
    )
    add("--lan", action="store_true", help="listen on all interfaces, and print a QR code")
    add("--token-file", type=Path, metavar="FILE", help="stores the token; created if missing")
    add(
        "--allow-host",
        type=str.lower,
        action="append",
        default=[],
        metavar="NAME",
        help="another host name of this machine",
    )
    add(
        "--allow-origin",
        type=_parse_origin,
        action="append",
        default=[],
        metavar="URL",
        help="the origin of your own page, such as http://localhost:8000",
    )
    add("--open", action="store_true", help="open the UI in a browser")


def run(args: argparse.Namespace) -> None:
    if not find_spec("aiohttp"):
        raise EdgehlError("the gateway needs aiohttp: pip install 'edgehl[web]'")
    from edgehl.web.gateway import run_gateway

    if args.lan:
        check_qr_library()
    token_path = args.token_file or Settings().state_directory / "web-token"
    token = load_token(token_path)
    handler = systemd.create_log_handler()
    handler.addFilter(GatewayLogFilter(token))
    logging.basicConfig(handlers=[handler])
    host, port = args.listen
    host = host or (ALL_INTERFACES if args.lan else LOOPBACK)
    listener = systemd.get_inherited_socket() or _create_listener(host, port)
    host, port = listener.getsockname()[:2]
    hosts = [f"[{host}]" if ":" in host else host]
    if host == ALL_INTERFACES and args.lan:
        hosts = list_lan_addresses()
    elif host in (ALL_INTERFACES, "::"):
        hosts = [LOOPBACK]
    base_url = f"http://{hosts[0]}:{port}"
    policy = AccessPolicy(token, args.allow_host, args.allow_origin)

    def on_ready() -> None:
        if sys.stdout.isatty():
            print(format_invitation(hosts, port, token) if args.lan else f"{base_url}/{token}/")
        else:  # probably a log, which must not contain the token
            print(
                f"{base_url}/<token>/\nThe token is in {escape_controls(str(token_path))}",
                flush=True,
            )
            if args.lan:
                print("The QR code contains it, so it is printed only to a terminal", flush=True)
        systemd.send_notification("READY=1")
        if args.open:
            url = f"{base_url}/{policy.create_ticket()}"
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    run_gateway(listener, Path(args.socket or get_default_socket_path()), policy, on_ready)


def _parse_address(text: str) -> tuple[str | None, int]:
    try:
        parts = urlsplit(f"//:{text}" if text.isdigit() else f"//{text}")
        if parts.path:
            raise ValueError(text)
        return parts.hostname, DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected HOST:PORT, not {text!r}") from None


def _parse_origin(text: str) -> str:
    parts = urlsplit(text.lower())
    if not parts.scheme or not parts.netloc:
        raise argparse.ArgumentTypeError(f"expected SCHEME://HOST[:PORT], not {text!r}")
    default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    return f"{parts.scheme}://{parts.netloc.removesuffix(default_port)}"


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        if error.errno == errno.EADDRINUSE and (host, port) == (ALL_INTERFACES, DEFAULT_PORT):
            cause += "; if the systemd gateway has it, use `sudo edgehl lan`"
        raise EdgehlError(f"cannot listen on {host}:{port}: {cause}") from None
