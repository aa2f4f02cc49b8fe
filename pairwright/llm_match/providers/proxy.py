"""The environment's proxies. The HTTP clients speak to HTTP proxies only."""

import os
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from pairwright.core.errors import InputError


def proxy_settings(url: str) -> dict[str, Any]:
    """Arguments for an HTTP client that will call `url`. A SOCKS proxy is refused only if it applies."""
    proxies = {
        scheme: address if "://" in address else f"http://{address}"
        for scheme, address in getproxies().items()
        if scheme in ("http", "https", "all")
    }
    unusable = [scheme for scheme, address in proxies.items() if not address.lower().startswith("http")]
    if not unusable:
        return {}
    parts = urlsplit(url)
    scheme = None if proxy_bypass(parts.netloc) else parts.scheme if parts.scheme in proxies else "all"
    if scheme in unusable:
        names = [name for name in os.environ if name.lower() == f"{scheme}_proxy"]
        raise InputError(
            f"{' and '.join(names) or 'The system'} sets a {proxies[scheme].partition(':')[0]} proxy, and "
            f"pairwright can use only an HTTP proxy. Set {parts.scheme.upper()}_PROXY to an http:// address, "
            f"or add {parts.hostname} to NO_PROXY."
        )
    # Without trust_env the client would also ignore SSL_CERT_FILE.
    return {"trust_env": False, "proxy": proxies.get(scheme or ""), "verify": httpx.create_ssl_context()}
