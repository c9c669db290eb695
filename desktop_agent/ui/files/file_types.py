"""File types and their icons, by suffix."""

import os

_SUFFIXES_BY_ICON = {
    "file-text": ".txt .md .log .pdf .doc .docx .odt .rtf .pptx .odp .epub .eml .json .ics .vcf",
    "file-spreadsheet": ".csv .tsv .xls .xlsx .ods",
    "file-image": ".png .jpg .jpeg .gif .webp .bmp .tif .tiff .heic .avif .ico",
    "file-music": ".mp3 .wav .flac .ogg .opus .m4a .aac",
    "file-play": ".mp4 .mov .mkv .avi .webm .m4v",
    "file-archive": ".zip .tar .gz .tgz .7z .rar",
}
# Opening these cannot run code. HTML, SVG and macro-enabled documents are excluded.
ICONS_BY_SAFE_SUFFIX = {
    suffix: icon_name for icon_name, suffixes in _SUFFIXES_BY_ICON.items() for suffix in suffixes.split()
}


def get_icon_name(name: str) -> str:
    return ICONS_BY_SAFE_SUFFIX.get(os.path.splitext(name)[1].lower(), "file")
