"""The installed bundle: a private Python, with Ollama beside it."""

import os
import shutil
import sys
from pathlib import Path

_CERTIFICATE_PATHS = ["/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem", "/etc/pki/tls/cert.pem"]


def get_bundle_directory() -> Path | None:
    """None when the app runs from a checkout or a wheel."""
    root = Path(sys.prefix)
    return root if (root / "licences" / "README.txt").is_file() else None


def find_program(name: str) -> str | None:
    root = get_bundle_directory()
    return shutil.which(name, path=f"{root / 'bin'}{os.pathsep}{root / 'Library/bin'}") if root else None


def use_system_certificates() -> None:
    """The bundled OpenSSL has its build-time certificate path compiled in, and the bundle is relocatable."""
    if get_bundle_directory() and (path := next(filter(os.path.isfile, _CERTIFICATE_PATHS), None)):
        os.environ.setdefault("SSL_CERT_FILE", path)
