"""Tells the internet's addresses from those of this machine and its networks."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_ALSO_PRIVATE = (
    ip_network("192.0.0.0/24"),  # older Pythons call most of it global
    ip_network("168.63.129.16/32"),  # Azure's host agent
)


def is_public(address: str) -> bool:
    """False for anything but a well-formed address on the public internet."""
    try:
        return _is_public(ip_address(address))
    except ValueError:
        return False


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        special = address.is_multicast or any(address in network for network in _ALSO_PRIVATE)
        return address.is_global and not special
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if inner := address.ipv4_mapped or address.sixtofour:
        return _is_public(inner)
    return address in _GLOBAL_UNICAST and address.is_global
