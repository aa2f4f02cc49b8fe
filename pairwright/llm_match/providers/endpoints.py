"""Where calls go: DashScope's regions and their addresses, and the environment's HTTP proxies."""

import os
import re
from typing import Any, Literal, get_args
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from pairwright.core.errors import InputError

Region = Literal["cn-beijing", "ap-southeast-1", "cn-hongkong", "us-east-1", "eu-central-1", "ap-northeast-1"]

BATCH_REGIONS = ("cn-beijing", "ap-southeast-1")
REGIONS_WITHOUT_BATCH_JOBS = set(get_args(Region)) - set(BATCH_REGIONS)

COMPATIBLE_PATH = "/compatible-mode/v1"
NATIVE_PATH = "/api/v1"

_SHARED_HOSTS = {
    "cn-beijing": "dashscope.aliyuncs.com",
    "ap-southeast-1": "dashscope-intl.aliyuncs.com",
    "cn-hongkong": "cn-hongkong.dashscope.aliyuncs.com",
    "us-east-1": "dashscope-us.aliyuncs.com",
}


def host_for(region: str, workspace: str | None) -> str:
    if workspace:
        return f"{workspace}.{region}.maas.aliyuncs.com"
    if region not in _SHARED_HOSTS:
        raise InputError(
            f"The region {region} has an address for each workspace. Add workspace=ID to the spec."
        )
    return _SHARED_HOSTS[region]


def region_of(host: str) -> str | None:
    if found := re.fullmatch(r"[\w-]+\.([\w-]+)\.maas\.aliyuncs\.com", host):
        return found[1]
    return next((region for region, shared in _SHARED_HOSTS.items() if shared == host), None)


def shared_identity(url: str) -> str:
    """A model answers alike in every DashScope region and protocol, so they share their answers."""
    return "dashscope" if region_of(urlsplit(url).hostname or "") else url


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
