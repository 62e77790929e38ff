"""The real Gitea, and what people do on it. Its `Repository` has the same methods as that of github.py."""

import getpass
import json
import os
import secrets
import socket
import subprocess
import time
from base64 import b64encode

from web import ask

ACCOUNTS = ["owner", "bot", "writer", "stranger"]


def soon(look, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "Gitea never got there"
        time.sleep(0.1)
    return found


class Site:
    kind = "gitea"

    def __init__(self, folder, program):
        self.folder, self.faults, self.tokens = folder, [], {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        sections = {
            "server": {"HTTP_ADDR": "127.0.0.1", "HTTP_PORT": self.port, "ROOT_URL": f"http://127.0.0.1:{self.port}/"},
            "database": {"DB_TYPE": "sqlite3", "PATH": folder / "db", "SQLITE_JOURNAL_MODE": "WAL", "SQLITE_TIMEOUT": 30000},
            "repository": {"ROOT": folder / "repositories"},
            "security": {"INSTALL_LOCK": "true", "PASSWORD_HASH_ALGO": "pbkdf2_v1"},
            "time": {"DEFAULT_UI_LOCATION": "Asia/Tokyo"},
            "cron.update_checker": {"ENABLED": "false"},
            "log": {"LEVEL": "Error"},
        }
        sections["server"] |= {"DISABLE_SSH": "true", "OFFLINE_MODE": "true"}
        lines = [f"RUN_USER = {getpass.getuser()}", "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true"]
        for name, settings in sections.items():
            lines += [f"[{name}]", *(f"{key} = {value}" for key, value in settings.items())]
        folder.mkdir()
        (folder / "app.ini").write_text("\n".join(lines))
        gitea = [program, "--work-path", folder, "--config", folder / "app.ini"]
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": getpass.getuser()}
        password = secrets.token_hex(12)
        subprocess.run([*gitea, "migrate"], env=env, check=True, capture_output=True)
        for name in ACCOUNTS:
            account = ["--username", name, "--email", f"{name}@example.invalid", "--password", password]
            create = ["admin", "user", "create", "--must-change-password=false", *account]
            subprocess.run([*gitea, *create], env=env, check=True, capture_output=True)
        with open(folder / "output", "w") as output:
            self.process = subprocess.Popen([*gitea, "web"], env=env, stdout=output, stderr=output)
        soon(self.is_up, 120)
        for name in ACCOUNTS:
            login = "Basic " + b64encode(f"{name}:{password}".encode()).decode()
            self.tokens[name] = self.call("POST", f"/users/{name}/tokens", {"name": "all", "scopes": ["all"]}, login)[1]["sha1"]
        login = "Basic " + b64encode(f"bot:{password}".encode()).decode()
        scopes = ["write:repository", "write:issue"]
        self.token = self.call("POST", "/users/bot/tokens", {"name": "least", "scopes": scopes}, login)[1]["sha1"]

    def is_up(self):
        try:
            return self.call("GET", "/version", None, "")[0] == 200
        except OSError:
            return False

    def call(self, method, path, body, login):
        headers = {"content-type": "application/json", "authorization": login}
        status, _, content = ask(self.port, method, f"/api/v1{path}", headers, body and json.dumps(body))
        return status, json.loads(content or "null")

    def repository(self, name):
        return Repository(self, name)

    def close(self):
        self.process.kill()
        self.process.wait()


class Repository:
    def __init__(self, site, name):
        self.site, self.path = site, f"/repos/owner/{name}"
        site.call("POST", "/user/repos", {"name": name, "default_branch": "main"}, f"token {site.tokens['owner']}")
        self.grant("bot", "admin")
        self.grant("writer", "write")
        self.label_id = self.call("POST", "/labels", {"name": "for agents", "color": "#112233"})["id"]
        self.bare = site.folder / f"repositories/owner/{name}.git"
        self.remote = f"http://bot:{site.tokens['bot']}@127.0.0.1:{site.port}/owner/{name}.git"

    def call(self, method, path, body=None, by="owner"):
        status, answer = self.site.call(method, self.path + path, body, f"token {self.site.tokens[by]}")
        assert status < 300, (method, path, status, answer)
        return answer

    def await_first_push(self):
        soon(lambda: not self.call("GET", "")["empty"])

    def grant(self, account, right):
        self.call("PUT", f"/collaborators/{account}", {"permission": right})

    def hide_rights(self):
        self.grant("bot", "write")

    def pulls(self):
        found = sorted(self.call("GET", "/pulls?state=all&limit=50"), key=lambda pull: pull["number"])
        return [{**pull, "branch": pull["head"]["label"], "onto": pull["base"]["ref"]} for pull in found]

    def merge(self, number, style="merge", delete=False):
        how = {"Do": style, "delete_branch_after_merge": delete}
        login = f"token {self.site.tokens['owner']}"
        branch = self.call("GET", f"/pulls/{number}")["head"]["label"]
        soon(lambda: self.site.call("POST", f"{self.path}/pulls/{number}/merge", how, login)[0] == 200)
        if delete:
            soon(lambda: all(pull["onto"] != branch for pull in self.pulls() if pull["state"] == "open"))

    def close(self, number):
        self.call("PATCH", f"/issues/{number}", {"state": "closed"})

    def set_status(self, commit, state, words):
        self.call("POST", f"/statuses/{commit}", {"state": state, "context": "ci", "description": words})

    def request_changes(self, number, by, words, path, on_line):
        review = {"event": "REQUEST_CHANGES", "body": words, "comments": [{"path": path, "new_position": 1, "body": on_line}]}
        self.call("POST", f"/pulls/{number}/reviews", review, by)

    def comment(self, number, by, words):
        self.call("POST", f"/issues/{number}/comments", {"body": words}, by)

    def comments(self, number):
        return [each["body"] for each in self.call("GET", f"/issues/{number}/comments") if each["user"]["login"] == "bot"]

    def open_issue(self, title, words):
        return self.call("POST", "/issues", {"title": title, "body": words}, "stranger")["number"]

    def label(self, number, by="owner"):
        self.call("DELETE", f"/issues/{number}/labels", by=by)
        self.call("POST", f"/issues/{number}/labels", {"labels": [self.label_id]}, by)

    def edit_issue(self, number, **fields):
        self.call("PATCH", f"/issues/{number}", fields, "stranger")
