"""The committed versions of one file, read from a local repository by the `git` program."""

import os
import posixpath
import re
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import IO, NamedTuple, Self

from ledger.errors import Refused, Unavailable, WrongUsage, clipped
from ledger.intake.finding.locations import Location
from ledger.model import limits
from ledger.model.events import Commit
from ledger.storage.urls import Url, local_path, shown

# The repository's configuration is not trusted. These turn off all by which it could run a program, fetch an object,
# or change what is read. `log` and `cat-file --batch` run no hooks and no filters.
_GIT = (
    "git", "--no-pager", "--no-replace-objects", "--literal-pathspecs", "-c", "core.fsmonitor=false",
    "-c", "core.useReplaceRefs=false", "-c", "log.follow=false", "-c", "log.mailmap=false",
    "-c", "advice.graftFileDeprecated=false",
)  # fmt: skip
_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_GRAFT_FILE": os.devnull, "LC_ALL": "C"}
_LOG = (
    "log", "--first-parent", "--diff-merges=first-parent", "--sparse", "--reverse", "--root", "--raw", "-z",
    "--no-abbrev", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-notes", "--no-color",
    f"-O{os.devnull}", "--encoding=UTF-8", "--format=%H %ct", "HEAD", "--",
)  # fmt: skip
_ENTRY = re.compile(rb"\n?(?:([0-9a-f]{40,}) (\d*)|:\d+ (\d+) ([0-9a-f]+) ([0-9a-f]+) \w+\0([^\0]*))\0")
_LAST_SECOND = 253_402_300_799  # of the year 9999


class Ancestry(NamedTuple):
    """The commits from the oldest to HEAD, by first parents."""

    commits: list[str]
    since: datetime  # the time of the oldest
    versions: list[Commit]  # those that give the file new content
    deleted_by: str | None  # if HEAD lacks the file


class GitFile:
    """One path in a repository. One process lists its versions, and another gives their bytes until it is closed."""

    def __init__(self, repository: Url, path: Url) -> None:
        folder = local_path(repository)
        if folder is None or not folder.is_dir():
            raise WrongUsage(f"`git=` takes the folder of a clone, and {shown(str(repository))} is no local folder.")
        self.repository = folder.resolve()
        given = Path(path)
        if given.is_absolute() and given.parent.resolve().is_relative_to(self.repository):
            given = given.parent.resolve().relative_to(self.repository) / given.name
        self.path = posixpath.normpath(given.as_posix())
        if given.is_absolute() or self.path.split("/")[0] in (".", ".."):
            raise WrongUsage(f"With `git=`, give a file's path from the top of the repository, not {str(path)!r}.")
        self._closing = ExitStack()
        self._reader: subprocess.Popen[bytes] | None = None
        self._lock = Lock()  # releases are staged on several threads

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_reader()

    def ancestry(self) -> Ancestry:
        with self._start(*_LOG, self.path, errors=subprocess.PIPE) as process:
            output, errors = process.communicate()
        if process.returncode:
            reason = " ".join(errors.decode(errors="replace").replace("fatal: ", "").split())
            if "not a git repository" in reason:
                raise Refused(f"{self.repository} is not the top folder of a git repository.")
            if "bad revision 'HEAD'" in reason:
                raise Refused(f"{self.repository} has no commit on the branch that its HEAD names.")
            if "promisor" in reason:
                raise Refused(
                    f"{self.repository} lacks trees, and none is fetched. Clone with --filter=blob:none at most."
                )
            raise Refused(f"git cannot read the history of {self.repository}: {clipped(reason, 400)}")
        commits, times, versions, deleted_by = [], [], [], None
        for commit, seconds, mode, old, new, path in _ENTRY.findall(output):
            if commit:
                commits.append(commit.decode())
                times.append(datetime.fromtimestamp(min(int(seconds or 0), _LAST_SECOND), UTC))
            elif path == os.fsencode(self.path) and new != old:
                is_file = mode.startswith(b"100")  # and not deleted, a link or a submodule
                deleted_by = None if is_file else commits[-1]
                if is_file:
                    versions.append(Commit(id=commits[-1], time=times[-1], blob=new.decode()))
        if not versions:
            raise Refused(
                f"No commit of {self.repository} has the file {self.path!r}. Give its path from the top of the "
                "repository. A folder, a link or a submodule is not read."
            )
        return Ancestry(commits, times[0], versions, deleted_by)

    def parent_of(self, commit: str) -> str | None:
        """The first that the commit states, even where a shallow clone lacks it."""
        found = re.match(rb"tree \w+\nparent (\w+)", self.read(commit) or b"")
        return found[1].decode() if found else None

    def read(self, object_id: str) -> bytes | None:
        """None if the repository lacks it."""
        with self._lock:
            if self._reader is None:
                self._reader = self._closing.enter_context(self._start("cat-file", "--batch"))
            requests, replies = self._reader.stdin, self._reader.stdout
            assert requests is not None
            assert replies is not None
            requests.write(f"{object_id}\n".encode())
            requests.flush()
            reply = replies.readline().split()
            size = int(reply[2]) if len(reply) == 3 else None
            if size is not None and size <= limits.GIT_BYTES:
                data = replies.read(size)
                if replies.read(1):
                    return data
            self._stop_reader()  # it is amid a reply, or has ended because it may not fetch
            if size is not None and size > limits.GIT_BYTES:
                raise Refused(f"A version of {self.path} has {size:,} bytes, past the limit of {limits.GIT_BYTES:,}.")
            return None

    def _stop_reader(self) -> None:
        self._reader = None
        self._closing.close()

    def _start(self, *arguments: str, errors: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        # In a hook, GIT_DIR and its like name another repository. The user's own settings stay, for `safe.directory`.
        ours = {name: value for name, value in os.environ.items() if not re.match("GIT_(?!CONFIG_)", name)}
        environment = ours | _ENVIRONMENT | {"GIT_CEILING_DIRECTORIES": str(self.repository.parent)}
        command = [*_GIT, "-C", str(self.repository), *arguments]
        try:
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=environment
            )
        except OSError as error:
            raise Unavailable(f"`git=` needs the git program, which did not start: {error.strerror}.") from None


class Version(Location):
    """The file as one commit has it. It is shown as git would take it, with no word of where the repository is."""

    def __init__(self, file: GitFile, commit: Commit) -> None:
        self.file = file
        self.commit = commit

    def __str__(self) -> str:
        return f"{self.commit.id}:{self.file.path}".encode(errors="replace").decode()

    @property
    def name(self) -> str:
        return posixpath.basename(str(self).partition(":")[2])

    @property
    def argument(self) -> str:
        return self.file.path

    def _open(self) -> IO[bytes]:
        data = self.file.read(self.commit.blob)
        if data is None:
            raise Refused(
                f"The repository lacks the content of {self} (blob {self.commit.blob}), as a partial clone may, and "
                f"the ledger fetches nothing. In the clone, `git log -p -- {self.file.path}` fetches every version."
            )
        return BytesIO(data)
