"""Pass on a picture that nothing was done to, without the loss of compressing it again."""

import struct
from pathlib import Path

from unblur.files import formats
from unblur.files.atomic import CheckedFile, replacing


def is_copied(source: Path, target: Path) -> bool:
    """Whether both are of one lossy format."""
    kind = formats.for_writing(target)
    return kind in (formats.JPEG, formats.HEIC) and formats.for_reading(source) is kind


def copy(source: Path, target: Path, overwrite: bool, stamp: str) -> None:
    """The same bytes, and the stamp where it moves nothing that an offset points to."""
    data, text = source.read_bytes(), stamp.encode()
    if formats.for_writing(target) is formats.HEIC:
        position, added = len(data), struct.pack(">I4s", len(text) + 8, b"free")
    else:
        # After JFIF and EXIF, which must lead, and before the index of any further images.
        position, added = 2, struct.pack(">2sH", b"\xff\xfe", len(text) + 2)
        while data.startswith((b"\xff\xe0", b"\xff\xe1"), position):
            position += 2 + int.from_bytes(data[position + 2 : position + 4])
    with replacing(target, overwrite) as partial, CheckedFile(partial) as file:
        file.write(data[:position] + added + text + data[position:])
