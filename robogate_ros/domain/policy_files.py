"""Hashing the files that identify a policy, without executing any of its code."""

import ast
import fnmatch
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from enum import IntEnum
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.file_digests import (
    FileStatus,
    compute_file_digests,
    hash_file_sample,
    read_file_status,
    wait_for_clock_tick,
)

# What version control, editors, file managers and download tools write, and no policy reads.
_IGNORED_NAMES = (
    *(".git", ".gitattributes", ".gitignore", ".gitkeep", ".hg", ".svn", ".dvc", ".huggingface"),
    *("__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    *(".idea", ".vscode", ".*.sw[a-p]", ".#*", ".nfs[0-9a-f]*", ".fuse_hidden*", ".Trash-*"),
    *(".DS_Store", "._*", ".directory", "Thumbs.db", ".locks"),
)
_IGNORED_NAME_PATTERN = re.compile("|".join(map(fnmatch.translate, _IGNORED_NAMES)))
_MIN_SAMPLED_BYTES = 1 << 24  # A smaller file is hashed whole within milliseconds.
_DOWNLOAD_METADATA_PATH = "/.cache/huggingface"
_CAMPAIGN_FILE_NAME = "campaign.db"  # A campaign inside a checkpoint's directory is no part of it.


class HashRule(IntEnum):
    """What a policy's hash covers. A campaign is verified by the rule that made its hash."""

    NO_LINKS = 0  # as `NO_HIDDEN_FILES`, without symbolic links to directories
    NO_HIDDEN_FILES = 1  # paths as written, and files other than dot-files
    CONTENT = 2  # all files, and none of the spec's paths


class FileScan:
    """Hashes files and directories, and records each path on which the results depend.

    Args:
        rule: Selects the files below a directory.

    Attributes:
        statuses: The status of each path that was examined, or None for one that did not exist.
        file_digests: The SHA-256 of each file that was hashed, by path.
    """

    def __init__(self, rule: HashRule = HashRule.CONTENT) -> None:
        self.rule = rule
        self.statuses: dict[str, FileStatus | None] = {}
        self.file_digests: dict[str, str] = {}
        self._samples: dict[str, str] = {}

    def observe_path(self, path: str | Path) -> FileStatus | None:
        """Return the status that `path` had when this scan first examined it."""
        if (key := str(path)) not in self.statuses:
            self.statuses[key] = read_file_status(key)
        return self.statuses[key]

    def observe_settled_path(self, path: str | Path) -> None:
        """Examine `path` before it is read, so that any later write makes this scan outdated."""
        if status := self.observe_path(path):
            wait_for_clock_tick(status)

    def is_file_or_directory(self, path: str | Path) -> bool:
        """Return whether `path` is a regular file or a directory."""
        status = self.observe_path(path)
        return status is not None and (stat.S_ISREG(status.mode) or stat.S_ISDIR(status.mode))

    def is_current(self) -> bool:
        """Return whether every examined path has the same status. No file is read."""
        return all(read_file_status(path) == status for path, status in self.statuses.items())

    def has_evident_change(self) -> bool:
        """Return whether a hashed file is gone, has another size or differs in a sample of blocks.

        This takes no longer for a large file. False does not show that the files are unchanged.
        """
        for path in self.file_digests:
            old_status, status = self.statuses[path], read_file_status(path)
            if not (old_status and status and status.size == old_status.size):
                return True
            is_sampled = status != old_status and path in self._samples
            if is_sampled and hash_file_sample(path, status.size) != self._samples[path]:
                return True
        return False

    def compute_digest(self, path: Path, *, is_source: bool = False) -> str:
        """Return the SHA-256 of a file, or of the names and contents of a directory's files.

        Args:
            path: The file or directory.
            is_source: Whether to hash only a directory's importable `.py` files.

        Raises:
            BadInput: A file cannot be read.
        """
        try:
            if not self.is_file_or_directory(path):
                path.stat()  # raises the reason, unless it is a device, a socket or a pipe
                raise BadInput(f"{path} should be a regular file or a directory")
            files = dict(self._iter_files(str(path), is_source))
            digests = compute_file_digests(files)
        except OSError as error:
            raise BadInput(f"cannot read {error.filename or path}: {error.strerror}") from None
        self.file_digests |= digests
        for file, status in files.items():
            if status.size >= _MIN_SAMPLED_BYTES:
                self._samples[file] = hash_file_sample(file, status.size)
        if str(path) in digests:
            return digests[str(path)]
        prefix_length = len(os.path.join(path, ""))
        lines = [f"{file[prefix_length:]} {digest}" for file, digest in digests.items()]
        return hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()

    def find_directory_links(self, path: Path) -> Iterator[Path]:
        """Yield the links to directories below `path`, which `NO_HIDDEN_FILES` hashes apart."""
        pending, visited = [path], {path.resolve()}
        while pending:
            for link in sorted(pending.pop().rglob("*")):
                is_hidden = any(map(_is_hidden, link.relative_to(path).parts))
                if link.is_symlink() and link.is_dir() and not is_hidden:
                    yield link
                    if link.resolve() not in visited:
                        visited.add(link.resolve())
                        pending.append(link)

    def compute_source_digests(self, module: str, directory: Path) -> dict[str, str]:
        """Hash a module, and the sibling modules and packages that it imports transitively.

        Args:
            module: A file such as `name.py`, or a dotted name such as `package.name`.
            directory: The base of a relative file, and the first directory searched for a package.

        Returns:
            The SHA-256 of each file or package, by name, in sorted order.

        Raises:
            BadInput: The module does not exist or cannot be read.
        """
        is_file = module.endswith(".py")
        root = directory / module if is_file else _locate_package(module, directory)
        digests = {root.name: self.compute_digest(root, is_source=True)}
        # The siblings of an installed package are unrelated libraries, so they are not hashed.
        pending = [root] if is_file or root.parent == directory else []
        while pending:
            for name in _find_imported_names(pending.pop()):
                for sibling in (root.parent / f"{name}.py", root.parent / name):
                    if sibling.name not in digests and self.is_file_or_directory(sibling):
                        digests[sibling.name] = self.compute_digest(sibling, is_source=True)
                        pending.append(sibling)
        return dict(sorted(digests.items()))

    def _iter_files(
        self, path: str, is_source: bool, ancestors: tuple[tuple[int, ...], ...] = ()
    ) -> Iterator[tuple[str, FileStatus]]:
        """Yield the regular files at or below `path`, depth first and by name."""
        status = self.observe_path(path)
        if status and stat.S_ISREG(status.mode):
            yield path, status
        elif status and stat.S_ISDIR(status.mode) and status[:2] not in ancestors:
            wait_for_clock_tick(status)
            with os.scandir(path) as iterator:
                entries = sorted(iterator, key=lambda entry: entry.name)
            for entry in entries:
                if self._is_hashed(entry, is_source):
                    yield from self._iter_files(entry.path, is_source, (*ancestors, status[:2]))

    def _is_hashed(self, entry: os.DirEntry[str], is_source: bool) -> bool:
        is_directory = entry.is_dir(follow_symlinks=False) or (
            entry.is_symlink() and os.path.isdir(entry.path)
        )
        if is_source and (
            _is_hidden(entry.name) or not (is_directory or entry.name.endswith(".py"))
        ):
            return False
        if self.rule < HashRule.CONTENT:
            return not _is_hidden(entry.name) and not (is_directory and entry.is_symlink())
        return not (
            _IGNORED_NAME_PATTERN.match(entry.name)
            or entry.path.endswith(_DOWNLOAD_METADATA_PATH)
            or (is_directory and os.path.exists(os.path.join(entry.path, _CAMPAIGN_FILE_NAME)))
        )


def _locate_package(module: str, directory: Path) -> Path:
    package = module.partition(".")[0]
    spec = PathFinder.find_spec(package, [str(directory)]) or find_spec(package)
    if not spec:
        raise BadInput(
            f"policy.object: no module {package!r} in {directory} or among installed packages"
        )
    return Path(str(next(iter(spec.submodule_search_locations or ()), spec.origin)))


def _find_imported_names(source: Path) -> Iterator[str]:
    for file in source.rglob("*.py") if source.is_dir() else [source]:
        try:
            tree = ast.parse(file.read_bytes())
        except (OSError, SyntaxError, ValueError):
            continue  # The import reports the error, if the file is ever imported.
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module.partition(".")[0]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"
