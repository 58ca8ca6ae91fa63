"""ROS 2's message types, under the names that they have in DDS."""

import functools
from dataclasses import dataclass
from typing import cast

from cyclonedds.idl import Buffer, IdlStruct, make_idl_struct  # type: ignore[attr-defined]
from cyclonedds.idl.types import float64, int32, sequence, uint8, uint32

_BEFORE_PIXELS = 4096
"""More bytes than the other fields of an `Image` take."""


@dataclass
class String(IdlStruct, typename="std_msgs::msg::dds_::String_"):
    data: str


@dataclass
class Time(IdlStruct, typename="builtin_interfaces::msg::dds_::Time_"):
    sec: int32
    nanosec: uint32


@dataclass
class Header(IdlStruct, typename="std_msgs::msg::dds_::Header_"):
    stamp: Time
    frame_id: str


@dataclass
class Image(IdlStruct, typename="sensor_msgs::msg::dds_::Image_"):
    header: Header
    height: uint32
    width: uint32
    encoding: str
    is_bigendian: uint8
    step: uint32
    data: bytes


@dataclass
class CompressedImage(IdlStruct, typename="sensor_msgs::msg::dds_::CompressedImage_"):
    header: Header
    format: str
    data: bytes


@dataclass
class LiveSpeech(IdlStruct, typename="hri_msgs::msg::dds_::LiveSpeech_"):
    """The fields with which each release of the message begins. They differ after these."""

    header: Header
    incremental: str
    final: str
    confidence: float64


@functools.cache
def announced(kind: type[IdlStruct]) -> type[IdlStruct]:
    """The type as the network is told of it, in full. Its messages are still read as `kind`.

    The library cannot describe `bytes`, and would read a sequence as a million Python numbers.
    """
    octets = sequence[uint8]  # type: ignore[type-arg]
    fields = {
        name: octets if hint is bytes else hint for name, hint in kind.__annotations__.items()
    }
    if kind is LiveSpeech:
        fields |= {"locale": str, "language": str}
    twin = make_idl_struct(kind.__name__, kind.__idl_typename__, fields)
    twin.deserialize = _image_in_place if kind is Image else kind.deserialize  # type: ignore
    return twin


def _image_in_place(data: bytes) -> Image:
    """The library would copy the pixels three times, and hold up the event loop meanwhile."""
    start = Buffer(data[:_BEFORE_PIXELS], align_offset=4)
    image = Image.deserialize(cast(bytes, start))
    if (end := start.tell()) > _BEFORE_PIXELS:
        image.data = cast(bytes, memoryview(data)[_BEFORE_PIXELS - len(image.data) : end])
    return image
