"""A minimal writer of OLE compound files, for streams under 4096 bytes."""

import struct

SECTOR_SIZE = 512
MINI_SECTOR_SIZE = 64
END_OF_CHAIN = 0xFFFFFFFE
FREE = 0xFFFFFFFF
FAT_SECTOR = 0xFFFFFFFD
STORAGE = 1
STREAM = 2
ROOT = 5


def build_compound_file(tree):
    """`tree` maps each name to a stream's bytes, or to a dict for a storage."""
    entries = [{"name": "Root Entry", "type": ROOT}]
    mini_stream = bytearray()
    mini_fat = []

    def add_children(parent, children):
        previous = parent
        link = "child"
        for name, value in children.items():
            previous[link] = len(entries)
            entry = {"name": name, "type": STORAGE}
            entries.append(entry)
            if isinstance(value, dict):
                add_children(entry, value)
            else:
                start = append_chain(mini_stream, mini_fat, value, MINI_SECTOR_SIZE)
                entry.update(type=STREAM, start=start, size=len(value))
            previous = entry
            link = "sibling"

    add_children(entries[0], tree)
    sectors = bytearray()
    fat = [FAT_SECTOR]
    entries[0].update(start=append_chain(sectors, fat, mini_stream, SECTOR_SIZE), size=len(mini_stream))
    mini_fat_start = append_chain(sectors, fat, pack_table(mini_fat, 128), SECTOR_SIZE)
    directory_start = append_chain(sectors, fat, b"".join(map(pack_entry, entries)), SECTOR_SIZE)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, directory_start, 0, 4096, mini_fat_start, 1, END_OF_CHAIN, 0
    )
    return header + pack_table([0], 109) + pack_table(fat, 128) + sectors


def append_chain(content, table, data, sector_size):
    start = len(table)
    sector_count = -(-len(data) // sector_size)
    content += data.ljust(sector_count * sector_size, b"\0")
    table += [*range(start + 1, start + sector_count), END_OF_CHAIN]
    return start


def pack_table(values, length):
    return struct.pack(f"<{length}I", *values, *[FREE] * (length - len(values)))


def pack_entry(entry):
    name = f"{entry['name']}\0".encode("utf-16-le")
    links = (FREE, entry.get("sibling", FREE), entry.get("child", FREE))
    location = (entry.get("start", 0), entry.get("size", 0))
    return struct.pack("<64sHBB3I36xIQ", name, len(name), entry["type"], 1, *links, *location)
