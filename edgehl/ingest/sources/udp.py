"""Reads MPEG-TS from unicast or multicast UDP, with or without RTP (RFC 2250)."""

import ipaddress
import socket
import struct
from collections.abc import Iterator
from urllib.parse import parse_qs, urlsplit

from edgehl.errors import InputError
from edgehl.ingest.sources.events import Outage
from edgehl.ingest.sources.polling import StopEvent, iter_blocks
from edgehl.ingest.sources.recvmmsg import BatchReceiver
from edgehl.media.mpegts import PACKET_BYTES, SYNC_BYTE

RECEIVE_BUFFER_BYTES = 4 << 20  # the kernel caps it at net.core.rmem_max
IP_ADD_SOURCE_MEMBERSHIP = 39  # `socket` defines it only from Python 3.12
REORDER_WINDOW = 32  # datagrams buffered while an RTP sequence number is missing


class RtpDepacketizer:
    """Strips the RTP header, if there is one, and reorders datagrams by sequence number."""

    def __init__(self) -> None:
        self._next_sequence: int | None = None
        self._pending: dict[int, bytes] = {}

    def extract_payload(self, datagram: bytes) -> bytes:
        if len(datagram) < 12 or datagram[0] >> 6 != 2:  # a sync byte's top bits are 01
            return datagram
        start = 12 + 4 * (datagram[0] & 0x0F)
        if datagram[0] & 0x10:
            start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4])
        end = max(len(datagram) - datagram[-1], 0) if datagram[0] & 0x20 else None
        payload = datagram[start:end]
        # RTP carries whole packets. Plain UDP need not, so it can resemble RTP by chance.
        if len(payload) % PACKET_BYTES or not payload or payload[0] != SYNC_BYTE:
            return datagram
        return self._reorder_payload(int.from_bytes(datagram[2:4]), payload)

    def _reorder_payload(self, sequence: int, payload: bytes) -> bytes:
        expected = sequence if self._next_sequence is None else self._next_sequence
        if 0 < (expected - sequence) & 0xFFFF <= REORDER_WINDOW:
            return b""  # a duplicate, or too late
        self._pending[sequence] = payload
        if len(self._pending) > REORDER_WINDOW:
            expected = min(self._pending, key=lambda pending: (pending - expected) & 0xFFFF)
        output = b""
        while expected in self._pending:
            output += self._pending.pop(expected)
            expected = (expected + 1) & 0xFFFF
        self._next_sequence = expected
        return output


def read_datagrams(url: str, stop_event: StopEvent) -> Iterator[bytes | Outage]:
    """`url` is `udp://[SOURCE@]ADDRESS:PORT[?localaddr=ADDRESS]`, or the same with `rtp`."""
    depacketizer = RtpDepacketizer()
    with _bind_socket(url) as udp_socket:
        receiver = BatchReceiver(udp_socket)

        def read() -> bytes | None:
            return b"".join(map(depacketizer.extract_payload, receiver.receive_datagrams())) or None

        # SO_RCVBUF includes the kernel's per-datagram overhead, which can exceed the payload.
        buffer_bytes = udp_socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 3
        yield from iter_blocks(udp_socket.fileno(), read, buffer_bytes, stop_event, is_lossy=True)


def _bind_socket(url: str) -> socket.socket:
    try:
        parts = urlsplit(url)
        if not parts.port:
            raise ValueError
        source = ipaddress.IPv4Address(parts.username).packed if parts.username else b""
        interface = ipaddress.IPv4Address(parse_qs(parts.query).get("localaddr", ["0.0.0.0"])[0])
    except ValueError:
        raise InputError("expected an address such as udp://239.1.1.1:1234") from None
    family, socket_type, _, _, address = socket.getaddrinfo(
        parts.hostname or "0.0.0.0", parts.port, type=socket.SOCK_DGRAM
    )[0]
    udp_socket = socket.socket(family, socket_type)
    try:
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        group = ipaddress.ip_address(address[0])
        if group.is_multicast:  # the TV's player joins the same group
            udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        udp_socket.bind(address)
        if group.is_multicast and group.version == 6:
            request = group.packed + struct.pack("I", 0)
            udp_socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, request)
        elif group.is_multicast:
            join = IP_ADD_SOURCE_MEMBERSHIP if source else socket.IP_ADD_MEMBERSHIP
            udp_socket.setsockopt(socket.IPPROTO_IP, join, group.packed + interface.packed + source)
    except OSError:
        udp_socket.close()
        raise
    return udp_socket
