"""From a database's URL to its dialect."""

import re

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from headstart.errors import InputError
from headstart.storage.sql.dialects.dialect import Dialect
from headstart.storage.sql.dialects.postgresql import PostgreSQL
from headstart.storage.sql.dialects.sqlite import SQLite
from headstart.storage.urls import without_password

_HOST = r"(\[[\w:.]+\]|[\w.-]+)(?::(\d+))?"
_SEVERAL_HOSTS = re.compile(
    rf"(?P<before>postgres[\w+]*://([^@]*@)?)(?P<hosts>{_HOST}(,{_HOST})+)(?P<after>([/?][^@]*)?)"
)


def dialect_for(address: str, may_create: bool) -> Dialect:
    if re.search(r"[\0\r\n]", address):
        raise InputError("The database's URL holds a line break or a null character. Remove it.")
    shown = without_password(address)
    try:
        url = _parsed(address)
    except (ArgumentError, ValueError):
        raise InputError(
            f"{shown} is not a URL such as postgresql://user:password@host:5432/database."
        ) from None
    if url.get_backend_name() == "sqlite":
        return SQLite(url, may_create)
    if url.get_backend_name() not in ("postgres", "postgresql"):  # whatever driver it names
        raise InputError(f"Cannot use {shown}. The URL must begin sqlite:/// or postgresql://.")
    if "@" in f"{url.host}{url.database}" or address.partition("?")[0].count("@") > 1:
        # The rest of the password would be taken for the host, and be sent out in a look-up.
        raise InputError(f"{shown} has more than one @. Write %40 for one in a name or password.")
    try:
        address.encode()
        return PostgreSQL(url)
    except UnicodeEncodeError:
        raise InputError("The database's URL is not valid UTF-8.") from None
    except ArgumentError:
        raise InputError(f"{shown} has an option after its ? that cannot be used.") from None


def _parsed(address: str) -> URL:
    """PostgreSQL's own URLs may list hosts to try in turn. SQLAlchemy takes those as options."""
    if not (match := _SEVERAL_HOSTS.fullmatch(address)):
        return make_url(address)
    hosts, ports = zip(*re.findall(_HOST, match["hosts"]), strict=True)
    options = {
        "host": ",".join(host.strip("[]") for host in hosts),
        "port": ",".join(port or "5432" for port in ports),
    }
    return make_url(match["before"] + match["after"]).update_query_dict(options)
