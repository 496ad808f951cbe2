"""A git repository in which one file is overwritten."""

import os
import subprocess
from datetime import UTC, datetime


class Repository:
    def __init__(self, folder, path="data/list.csv"):
        self.folder, self.path = folder, path
        (folder / path).parent.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, time="2026-01-01"):
        moment = f"@{int(datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp())} +0200"
        people = {f"GIT_{who}_{what}": "Keeper" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_COMMITTER_DATE": moment}
        environment = {"PATH": os.environ["PATH"], **people, **settings}
        command = ["git", "--literal-pathspecs", "-C", self.folder, *arguments]
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, time, data, *options, path=None):
        """None deletes the file."""
        file = self.folder / (path or self.path)
        if data is None:
            file.unlink()
        else:
            file.write_bytes(data.encode() if isinstance(data, str) else data)
        self.git("add", "--all")
        self.git("commit", "--message=Update", *options, time=time)

    def clone(self, folder, *options):
        self.git("config", "uploadpack.allowFilter", "true")
        self.git("clone", "--bare", *options, self.folder.as_uri(), folder)
        return folder
