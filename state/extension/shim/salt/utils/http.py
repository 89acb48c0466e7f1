"""Web requests, made by the Salt process."""

from typing import Any

from salt_dunders import functions


def query(url: str, method: str = "GET", opts: object = None, **kwargs: Any) -> Any:
    return functions["http.query"](url, method=method, **kwargs)
