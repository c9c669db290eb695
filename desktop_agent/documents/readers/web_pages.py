"""The main text of a downloaded page or document. This runs in the worker process."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin

from desktop_agent.core.errors import ToolError
from desktop_agent.documents.readers import registry as readers
from desktop_agent.documents.readers.markup import extract_visible_text, parse_html
from desktop_agent.documents.text import decode_text

_MAX_CHARACTERS = 2_000_000
_MAX_LINKS = 300
_MAX_LABEL_LENGTH = 80
_HIDDEN_XPATH = "//script | //style | //noscript | //template | //svg | //select | //*[@hidden]"
_NAVIGATION_XPATH = (
    "//nav | //aside | //dialog | //button | //*[@role='navigation' or @role='banner' or @role='contentinfo']"
    " | //*[self::header or self::footer][not(ancestor::article or ancestor::main)]"
)


def read_page(file: str, suffix: str, charset: str | None, url: str) -> str:
    if suffix in readers.READERS and suffix not in (".html", ".htm"):
        text = readers.read_text(file, suffix)
    else:
        try:
            text = decode_text(Path(file).read_bytes(), charset)
        except ToolError as error:
            raise ToolError(f"{error}. download_file can save it") from None
        text = _extract_main_text(text, url) if suffix in (".html", ".htm") else text
    if len(text) > _MAX_CHARACTERS:
        return text[:_MAX_CHARACTERS] + "\n[The rest is too long to read.]"
    return text


def _extract_main_text(source: str, url: str) -> str:
    """The title, the content without navigation, and the links."""
    root = parse_html(source)
    _remove_elements(root, _HIDDEN_XPATH)
    title = " ".join(root.findtext("head/title", "").split())
    full_text = _extract_text(root)
    all_links = _extract_links(root, url)
    _remove_elements(root, _NAVIGATION_XPATH)
    main: Any = root.xpath("//main | //*[@role='main']")
    content = main[0] if len(main) == 1 else root
    links = [f"{label}: {target}" for target, label in (_extract_links(content, url) | all_links).items()][:_MAX_LINKS]
    if not (text := _extract_text(content) or full_text):
        return ""
    link_section = "\n".join(["Links:", *links]) if links else ""
    return "\n\n".join(filter(None, [title, text, link_section]))


def _remove_elements(root: Any, path: str) -> None:
    for element in root.xpath(path):
        if element.getparent() is not None:
            element.drop_tree()


def _extract_text(element: Any) -> str:
    lines = (re.sub(" {3,}", "  ", line).strip() for line in extract_visible_text(element).splitlines())
    return "\n".join(filter(None, lines))


def _extract_links(element: Any, url: str) -> dict[str, str]:
    base = next(iter(element.xpath("//base/@href")), "")
    labels_by_url: dict[str, str] = {}
    for link in element.iterfind(".//a[@href]"):
        try:
            target = urldefrag(urljoin(urljoin(url, base), link.get("href").strip())).url
        except ValueError:
            continue
        label = " ".join(link.text_content().split())[:_MAX_LABEL_LENGTH]
        if label and target != url and target.startswith(("http://", "https://")):
            labels_by_url.setdefault(target, label)
    return labels_by_url
