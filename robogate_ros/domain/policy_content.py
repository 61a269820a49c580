"""What a policy consists of, whatever a spec calls it and wherever its files lie."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PolicyContent:
    """The content by which two specs are recognized as one policy. The field names are stored keys.

    Attributes:
        kind: The policy's `kind`, or None if it runs externally.
        settings_hash: The SHA-256 of the settings that affect its actions.
        file_digests: The abbreviated SHA-256 of its files, sorted. Empty if it has no file.
    """

    kind: str | None
    settings_hash: str
    file_digests: tuple[str, ...]

    def has_same_settings(self, other: "PolicyContent") -> bool:
        """Return whether no setting differs from `other`. Different kinds share no settings."""
        return self.kind != other.kind or self.settings_hash == other.settings_hash

    def has_nested_files(self, other: "PolicyContent") -> bool:
        """Return whether all files of this policy are files of `other`, or the reverse."""
        digests, other_digests = set(self.file_digests), set(other.file_digests)
        return digests <= other_digests or other_digests <= digests
