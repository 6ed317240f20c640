"""Versioned JSON files that describe a stored directory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

Json = dict[str, Any]
Value = TypeVar("Value")


def check_format_version(version: object, latest_version: int, file: str) -> int:
    """Returns `version` if this release can read it."""
    if type(version) is not int or version < 1:
        raise HeadhunterError("it has no format version, so Headhunter did not write it", file=file)
    if version > latest_version:
        cause = f"it has format version {version}, and this release reads up to {latest_version}"
        raise HeadhunterError(cause, file=file, hint="Upgrade Headhunter.")
    return version


@dataclass(frozen=True)
class ManifestFile:
    """One kind of manifest. Its format version is stored under the key `format`."""

    name: str
    migrations: Sequence[Callable[[Json], Json]] = ()
    """`migrations[n]` converts the content of version n + 1 to version n + 2."""

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)

    def exists_in(self, directory: str) -> bool:
        return paths.path_exists(paths.join(directory, self.name))

    def read(self, directory: str) -> Json:
        """Returns the content in the latest version. The file is not modified."""
        file = paths.join(directory, self.name)
        content = paths.read_json(file)
        version = content.pop("format", None) if isinstance(content, dict) else None
        try:
            for migrate in self.migrations[check_format_version(version, self.version, file) - 1 :]:
                content = migrate(content)
        except (KeyError, TypeError, AttributeError) as error:
            raise HeadhunterError(f"it is not a Headhunter manifest of version {version}", file=file) from error
        return dict(content)

    def write(self, directory: str, content: Mapping[str, Any]) -> None:
        paths.write_json(paths.join(directory, self.name), {"format": self.version, **content})


def convert_stored(content: Any, stored_type: type[Value], file: str) -> Value:
    """Validates JSON `content` from `file` as `stored_type`, a `msgspec.Struct` whose fields have explicit names."""
    try:
        return msgspec.convert(content, stored_type)
    except msgspec.ValidationError as error:
        raise HeadhunterError(f"its content is not valid: {error}", file=file) from error
