"""The URL of a search cluster, and the environment variables that hold its credentials."""

import urllib.parse

from headhunter_tf.errors import HeadhunterError

API_KEY_VARIABLE = "HEADHUNTER_ELASTICSEARCH_API_KEY"
USER_VARIABLE = "HEADHUNTER_ELASTICSEARCH_USER"
PASSWORD_VARIABLE = "HEADHUNTER_ELASTICSEARCH_PASSWORD"
CA_FILE_VARIABLE = "HEADHUNTER_ELASTICSEARCH_CA"


def normalize_cluster_url(url: str) -> str:
    """Returns `url` with an explicit port. Errors never quote it, because it may contain a secret."""
    if any(character in url for character in "@?#"):
        raise HeadhunterError(
            "the Elasticsearch URL must hold no credentials or parameters, because it is stored with the run",
            hint=f"Set {API_KEY_VARIABLE}, or {USER_VARIABLE} and {PASSWORD_VARIABLE}.",
        )
    try:
        parts = urllib.parse.urlsplit(url)
        default_port = {"http": 80, "https": 443}[parts.scheme]
        if not parts.hostname:
            raise ValueError("no host")
        address = parts.netloc if parts.port else f"{parts.netloc}:{default_port}"
    except (KeyError, ValueError):
        hint = "Write it like https://search.example.com:9200."
        raise HeadhunterError("the Elasticsearch URL is not valid", hint=hint) from None
    return f"{parts.scheme}://{address}{parts.path.rstrip('/')}"
