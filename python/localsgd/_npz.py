"""Writes arrays as an uncompressed .npz file that only the program is to read.

numpy.savez copies each array. Here a checksum is in the archive's directory alone, which is where the program looks.
"""

import io
import struct
import zlib
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

SLAB_BYTES = 1 << 24
# The zip format's version that has sizes of 64 bits, and the value that points to one.
ZIP64, SEE_ZIP64 = 45, 0xFFFFFFFF
# A version, no flags, compression or time, a checksum and four lengths.
ENTRY = struct.Struct("<H8xIIIHH")


def write(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    directory = b""
    for name, array in arrays.items():
        member, header, start = f"{name}.npy".encode(), io.BytesIO(), file.tell()
        layout = np.lib.format.header_data_from_array_1_0(array)
        np.lib.format.write_array_header_1_0(header, layout)
        size = header.tell() + array.nbytes
        sizes = struct.pack("<HHQQQ", 1, 24, size, size, start)
        lengths = SEE_ZIP64, SEE_ZIP64, len(member), len(sizes)
        file.write(b"PK\3\4" + ENTRY.pack(ZIP64, 0, *lengths) + member + sizes + header.getvalue())
        checksum = _write_values(file, np.atleast_1d(array.T if layout["fortran_order"] else array), zlib.crc32(header.getvalue()))
        directory += struct.pack("<4sH", b"PK\1\2", ZIP64) + ENTRY.pack(ZIP64, checksum, *lengths)
        directory += struct.pack("<10xI", SEE_ZIP64) + member + sizes
    count, start = len(arrays), file.tell()
    file.write(directory)
    file.write(struct.pack("<4sQHH8xQQQQ", b"PK\6\6", 44, ZIP64, ZIP64, count, count, len(directory), start))
    file.write(struct.pack("<4s4xQI", b"PK\6\7", start + len(directory), 1))
    file.write(struct.pack("<4s4xHHII2x", b"PK\5\6", 0xFFFF, 0xFFFF, SEE_ZIP64, SEE_ZIP64))
    file.flush()


def _write_values(file: IO[bytes], array: NDArray[Any], checksum: int) -> int:
    """Copies only an array with strides, and that a slab at a time. Returns the checksum, carried on."""
    step = max(1, SLAB_BYTES // max(1, array[:1].nbytes))
    for first in range(0, len(array), step):
        slab = np.ascontiguousarray(array[first : first + step]).data
        file.write(slab)
        checksum = zlib.crc32(slab, checksum)
    return checksum
