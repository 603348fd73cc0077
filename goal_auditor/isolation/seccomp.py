"""A system call filter for bubblewrap. Namespaces do not cover the kernel's keyrings, where
a login session keeps passwords and tickets. Docker's default filter already denies them."""

import errno
import struct

# add_key, request_key and keyctl, by the kernel's name for each calling convention.
_KEYRING_CALLS = {
    0xC000003E: (248, 249, 250, 0x400000F8, 0x400000F9, 0x400000FA),  # x86-64, and x32
    0x40000003: (286, 287, 288),  # i386
    0xC00000B7: (217, 218, 219),  # arm64
    0x40000028: (309, 310, 311),  # arm
    0xC00000F3: (217, 218, 219),  # riscv64
}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER_OFFSET, _CONVENTION_OFFSET = 0, 4
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM


def keyring_filter() -> bytes:
    """A classic BPF program, as `bwrap --seccomp` reads it."""
    program = [(_LOAD, 0, 0, _CONVENTION_OFFSET)]
    for convention, numbers in _KEYRING_CALLS.items():
        block = [(_LOAD, 0, 0, _NUMBER_OFFSET)]
        for number in numbers:
            block += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _DENY)]
        block.append((_RETURN, 0, 0, _ALLOW))
        program += [(_JUMP_IF_EQUAL, 0, len(block), convention), *block]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)
