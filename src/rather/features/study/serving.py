"""Hands out a study's links, and serves it."""

import sys
from collections.abc import Sequence

from rather.core.errors import require
from rather.core.formats import PathLike
from rather.features.study.store import Store


def links(folder: PathLike, address: str = "http://127.0.0.1:8000") -> list[str]:
    """Each participant's private link, in the order in which to hand them out.

    Args:
        folder: The study's folder.
        address: Where participants reach the server.
    """
    return [f"{address.rstrip('/')}/#{secret}" for secret in Store(folder).participants]


def serve(
    folder: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: str | Sequence[str] = (),
) -> None:
    """Print the links, and serve the study until Ctrl+C. It needs no model.

    Args:
        folder: The study's folder.
        host: The address to listen on.
        port: The port to listen on.
        allow_host: The public name or address of a reverse proxy. The links lead there.
    """
    for module in ("fastapi", "uvicorn"):
        require(module, "web")
    from rather.features.study.server import study_app
    from rather.hosting import Site, public_address

    def announce(address: str) -> None:
        print("Give each participant one link, in this order. Ctrl+C stops.", file=sys.stderr)
        public = public_address(names[0]) if names else address
        for number, link in enumerate(links(folder, public), 1):
            print(number, link, sep="\t", flush=True)

    names = [allow_host] if isinstance(allow_host, str) else allow_host
    site = Site(host, port, secret_links=True, allow_hosts=names, max_body=1024)
    site.serve(study_app(Store(folder)), announce)
