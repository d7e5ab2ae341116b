"""Where the API is, and the rule that the token goes nowhere else."""

import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urljoin, urlsplit

from extra_data.errors import FetchError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_PLAIN_URL = re.compile(r"https?://(\[[\da-f:]+\]|[\w.-]+)(:\d+)?(/[\w.~/-]*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Server:
    """An API's address and token. Requests name only a path, so they cannot leave its origin."""

    url: SplitResult
    token: str = field(default="", repr=False)

    @property
    def origin(self) -> str:
        """Scheme, host and port, to which a path is added."""
        return f"{self.url.scheme}://{self.url.netloc}"

    @property
    def name(self) -> str:
        """What tells one GitHub from another; a tunnel to the same one may change its port."""
        return f"{self.url.hostname}{self.url.path}"

    @property
    def is_local(self) -> bool:
        """Whether requests stay on this machine."""
        return bool(_LOOPBACK.fullmatch(self.url.hostname or ""))

    @property
    def graphql_path(self) -> str:
        """Enterprise Server has GraphQL beside /api/v3; the others have it under their base."""
        return f"{self.url.path.removesuffix('/v3')}/graphql"

    def path_to(self, link: str, asked: str) -> str | None:
        """Return the path and query of a link in the answer to `asked`; None if it leads away."""
        try:
            target = urlsplit(urljoin(self.origin + asked, link))
            if _origin(target) != _origin(self.url):
                return None
        except ValueError:
            return None
        return (target.path or "/") + (f"?{target.query}" if target.query else "")


def server_at(api_url: str, token: str | None) -> Server:
    """Check the address and the token. The errors repeat neither, as either may hold a secret."""
    try:
        url = urlsplit(api_url.rstrip("/"))
        usable = _PLAIN_URL.fullmatch(api_url) and _origin(url)
    except ValueError:
        usable = None
    if not usable:
        raise FetchError(
            "--api-url must look like https://HOST/api/v3, with no user name, password or query. "
            "A token belongs in GITHUB_TOKEN."
        )
    if url.path.lower().endswith("/graphql"):
        raise FetchError(
            "--api-url is the GraphQL address. Give the REST one, such as https://HOST/api/v3 or "
            "https://api.github.com."
        )
    server = Server(url, (token or "").strip())
    if not re.fullmatch(r"[!-~]*", server.token):
        raise FetchError(
            "GITHUB_TOKEN holds a space, a line break or a character outside ASCII. "
            "Set it to the token alone."
        )
    if server.token and url.scheme == "http" and not server.is_local:
        raise FetchError(
            "An http:// address would send the token unencrypted. "
            "Use https:// in --api-url, or unset GITHUB_TOKEN."
        )
    return server


def _origin(url: SplitResult) -> tuple[str, str | None, int | None]:
    return url.scheme, url.hostname, url.port or _DEFAULT_PORTS.get(url.scheme)
