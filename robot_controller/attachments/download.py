"""Fetches a URL, under limits of size and time, and from no address that the caller rules out."""

import socket
from collections.abc import Callable
from ipaddress import IPv4Address, ip_address, ip_network

import aiohttp

from robot_controller import __version__
from robot_controller.attachments import limits
from robot_controller.attachments.base import Unreadable

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_ALSO_PRIVATE = (
    ip_network("192.0.0.0/24"),  # older Pythons call most of it global
    ip_network("168.63.129.16/32"),  # Azure's host agent
)


def is_public(text: str) -> bool:
    """False for anything but a well-formed address on the public internet."""
    try:
        address = ip_address(text)
    except ValueError:
        return False
    if isinstance(address, IPv4Address):
        special = address.is_multicast or any(address in network for network in _ALSO_PRIVATE)
        return address.is_global and not special
    if address in _NAT64:
        return is_public(str(IPv4Address(address.packed[-4:])))
    if inner := address.ipv4_mapped or address.sixtofour:
        return is_public(str(inner))
    return address in _GLOBAL_UNICAST and address.is_global


async def download(url: str, may_connect: Callable[[str], bool]) -> bytes:
    """`may_connect` judges the address of every connection, after look-ups and redirects."""
    refused: list[str] = []

    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, (address, *_) = target
        if not may_connect(str(address)):
            refused.append(str(address))
            # An OSError lets the host's other addresses be tried.
            raise PermissionError
        return socket.socket(family, kind, protocol)

    # The library's own messages quote the URL, with its password and query.
    try:
        return await _get(url, aiohttp.TCPConnector(socket_factory=open_socket))
    except TimeoutError:
        cause = "the download took too long. Check the link, or attach the file itself."
    except aiohttp.TooManyRedirects:
        cause = "it redirects too many times. Check the link."
    except aiohttp.ClientSSLError:
        cause = "the server's certificate or encryption is not valid. Check the link."
    except aiohttp.ClientConnectorDNSError:
        cause = "the server's name is not known. Check the link."
    except aiohttp.ClientConnectorError:
        cause = (
            "it leads to a private address. To allow that, set attachments.allow_private_urls."
            if refused
            else "the server cannot be reached. Check the link."
        )
    except (ValueError, aiohttp.NonHttpUrlClientError):
        cause = "it is not a valid http or https URL, or redirects to one that is not."
    except (aiohttp.ClientError, OSError):
        cause = "the download broke off. Try again."
    raise Unreadable(cause)


async def _get(url: str, connector: aiohttp.TCPConnector) -> bytes:
    timeout = aiohttp.ClientTimeout(
        total=limits.DOWNLOAD_SECONDS,
        connect=limits.SILENCE_SECONDS,
        sock_read=limits.SILENCE_SECONDS,
    )
    headers = {"User-Agent": f"robot-controller/{__version__}"}
    async with (
        aiohttp.ClientSession(connector=connector, timeout=timeout, headers=headers) as session,
        session.get(url, max_redirects=limits.MAX_REDIRECTS + 1) as response,
    ):
        if response.status != 200:
            raise Unreadable(f"the server answered with status {response.status}. Check the link.")
        limits.check_bytes(response.content_length or 0)
        chunks, size = [], 0
        async for chunk in response.content.iter_any():
            chunks.append(chunk)
            size += len(chunk)
            limits.check_bytes(size)
        return b"".join(chunks)
