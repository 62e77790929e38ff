"""A stateful fake of GitHub, over bare repositories. GitHub's OpenAPI description and GraphQL schema decide its shapes, and
its documentation its behaviour.
"""

import hashlib
import itertools
import json
import secrets
import subprocess
import tempfile
import threading
import time
import traceback
from urllib.parse import parse_qsl, unquote, urlsplit

import graphql
from description import Description, match
from web import serve

ROUTES = []
IDS = itertools.count(3_000_000_000)


def route(method, path):
    def add(handler):
        ROUTES.append((method, "/repos/{owner}/{repo}" + path, handler))
        return handler

    return add


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Site:
    kind = "github"

    def __init__(self, folder, packages):
        self.folder, self.faults, self.repositories = folder, [], {}
        self.token, self.lock = secrets.token_hex(20), threading.Lock()
        self.description = Description(packages / "@octokit/openapi/generated/api.github.com.json")
        self.schema = graphql.build_schema((packages / "@octokit/graphql-schema/schema.graphql").read_text(), assume_valid=True)
        self.server = serve(self.answer)
        self.port = self.server.server_port
        # Logs lie on another host, which is never to see the token.
        self.logs = serve(self.give_log)

    def repository(self, name):
        self.repositories[name] = Repository(self, name)
        return self.repositories[name]

    def close(self):
        self.server.shutdown()
        self.logs.shutdown()

    def give_log(self, method, path, headers, body):
        if "authorization" in headers:
            self.faults.append("the token has followed a redirect to another host")
        return 200, {}, b"Compiling\n" * 300_000 + b"assertion failed: leap_year\n"

    def answer(self, method, path, headers, body):
        try:
            with self.lock:
                return self.try_answer(method, urlsplit(path), headers, json.loads(body or "{}"))
        except Exception:  # noqa: BLE001
            self.faults.append(f"{method} {path}: {traceback.format_exc()[-1500:]}")
            return 500, {}, b"{}"

    def try_answer(self, method, address, headers, body):
        assert headers["user-agent"], "GitHub requires a User-Agent"
        if headers["authorization"] != f"Bearer {self.token}":
            return 401, {}, b'{"message": "Bad credentials"}'
        assert headers["x-github-api-version"] == "2022-11-28"
        if address.path == "/api/graphql":
            return 200, {}, json.dumps(self.graphql(body)).encode()
        query = dict(parse_qsl(address.query))
        routes = [(template, handler) for verb, template, handler in ROUTES if verb == method]
        template, handler = next(each for each in routes if match("/api/v3" + each[0], address.path))
        self.description.check_request(method, template, query, body)
        _, name, *values = map(unquote, match("/api/v3" + template, address.path))
        status, facts = handler(self.repositories[name], *values, **query, **body)
        if status == 302:
            return status, {"location": facts}, b""
        # The description leaves out the 403 that any path may give.
        if status == 403:
            return status, {}, json.dumps(facts).encode()
        links = self.cut_to_page(facts, query, address.path)
        content = json.dumps(self.description.answer(method, template, status, facts)).encode()
        etag = f'W/"{hashlib.sha256(content).hexdigest()}"'
        if method == "GET" and headers["if-none-match"] == etag:
            return 304, {"etag": etag}, b""
        return status, {"etag": etag, "content-type": "application/json", **links}, content

    def cut_to_page(self, facts, query, path):
        items = facts if isinstance(facts, list) else facts.get("statuses", facts.get("check_runs", []))
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        has_next = len(items) > size * page
        items[:] = items[size * (page - 1) : size * page]
        return {"link": f'<http://127.0.0.1:{self.port}{path}?page={page + 1}>; rel="next"'} if has_next else {}

    def graphql(self, body):
        def set_draft(is_draft):
            def resolve(_, input):
                name, number = input["pullRequestId"].split(" ")
                self.repositories[name].items[int(number)]["draft"] = is_draft
                return {}

            return resolve

        def repository(_, owner, name, **rest):
            return {"issue": lambda _, number: {"lastEditedAt": self.repositories[name].edits.get(number)}}

        root = {
            "repository": repository,
            "convertPullRequestToDraft": set_draft(True),
            "markPullRequestReadyForReview": set_draft(False),
        }
        result = graphql.graphql_sync(self.schema, body["query"], root, variable_values=body["variables"])
        assert not result.errors, result.errors
        return result.formatted


class Repository:
    def __init__(self, site, name):
        self.site, self.name = site, name
        self.bare = site.folder / f"owner/{name}.git"
        self.remote = str(self.bare)
        self.bare.mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main")
        self.rights = {"owner": "admin", "bot": "write", "writer": "write"}
        self.gives_checks = True
        self.items, self.edits, self.statuses, self.checks = {}, {}, {}, {}
        self.events, self.reviews, self.on_lines, self.talk = {}, {}, {}, {}

    def git(self, *args, folder=None):
        identity = ["-c", "user.name=GitHub", "-c", "user.email=noreply@example.invalid"]
        return subprocess.run(
            ["git", *identity, *args], cwd=folder or self.bare, check=True, capture_output=True, text=True
        ).stdout.strip()

    def tips(self):
        return dict(line.split() for line in self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)").splitlines())

    def add(self, **fields):
        number = len(self.items) + 1
        url = f"https://example.invalid/owner/{self.name}/{number}"
        self.items[number] = {
            "number": number,
            "html_url": url,
            "state": "open",
            "created_at": now(),
            "updated_at": now(),
            **fields,
        }
        return self.items[number]

    def current_pulls(self):
        tips = self.tips()
        pulls = [item for item in self.items.values() if "head" in item]
        for pull in pulls:
            if pull["state"] == "open" and pull["head"]["sha"] != tips[pull["head"]["ref"]]:
                pull["head"]["sha"] = tips[pull["head"]["ref"]]
                self.git("update-ref", f"refs/pull/{pull['number']}/head", pull["head"]["sha"])
        return pulls

    @route("GET", "")
    def get_repository(self):
        return 200, {"permissions": {"push": True}}

    @route("GET", "/pulls")
    def list_pulls(self, state, head=None, **_):
        pulls = [
            pull for pull in self.current_pulls() if state in ("all", pull["state"]) and head in (None, pull["head"]["label"])
        ]
        return 200, pulls[::-1]

    @route("POST", "/pulls")
    def create_pull(self, title, body, head, base):
        tips = self.tips()
        is_second = any(pull["state"] == "open" and pull["head"]["ref"] == head for pull in self.current_pulls())
        if is_second or head not in tips or base not in tips or not self.git("rev-list", f"{base}..{head}"):
            return 422, {"message": "Validation Failed"}
        ends = {
            end: {"ref": name, "label": f"owner:{name}", "sha": "", "repo": {"id": 7}}
            for end, name in (("head", head), ("base", base))
        }
        pull = self.add(title=title, body=body, draft=False, merged_at=None, merge_commit_sha=None, **ends)
        pull["node_id"] = f"{self.name} {pull['number']}"
        self.current_pulls()
        return 201, pull

    @route("GET", "/pulls/{pull_number}")
    def get_pull(self, number):
        self.current_pulls()
        return 200, self.items[int(number)]

    @route("PATCH", "/pulls/{pull_number}")
    def update_pull(self, number, base=None, state=None):
        pull = self.items[int(number)]
        pull["base"]["ref"] = base or pull["base"]["ref"]
        pull["state"] = state or pull["state"]
        return 200, pull

    @route("GET", "/pulls/{pull_number}/reviews")
    def list_reviews(self, number, **_):
        return 200, list(self.reviews.get(int(number), []))

    @route("GET", "/pulls/{pull_number}/reviews/{review_id}/comments")
    def list_line_comments(self, number, review, **_):
        return 200, list(self.on_lines[int(review)])

    @route("GET", "/commits/{ref}/status")
    def get_status(self, commit, **_):
        return 200, {"state": "pending", "statuses": self.statuses.get(commit, [])[-1:]}

    @route("GET", "/commits/{ref}/check-runs")
    def list_checks(self, commit, **_):
        if not self.gives_checks:
            return 403, {"message": "Resource not accessible by personal access token"}
        return 200, {"check_runs": list(self.checks.get(commit, []))}

    @route("GET", "/actions/runs")
    def list_runs(self, head_sha, **_):
        runs = [{"id": run["id"], "workflow_id": 1, "conclusion": run["conclusion"]} for run in self.checks.get(head_sha, [])]
        return 200, {"workflow_runs": runs}

    @route("GET", "/actions/runs/{run_id}/jobs")
    def list_jobs(self, run, **_):
        return 200, {"jobs": [{"id": int(run), "name": "unit", "conclusion": "failure"}]}

    @route("GET", "/actions/jobs/{job_id}/logs")
    def get_log(self, job):
        return 302, f"http://localhost:{self.site.logs.server_port}/{job}"

    @route("GET", "/issues")
    def list_issues(self, state, labels, **_):
        issues = [item for item in self.items.values() if item["state"] == state and {"name": labels} in item.get("labels", [])]
        return 200, [self.get_issue(issue["number"])[1] for issue in issues[::-1]]

    @route("GET", "/issues/{issue_number}")
    def get_issue(self, number):
        item = self.items[int(number)]
        facts = {name: item[name] for name in ("number", "html_url", "state", "title", "body", "labels", "updated_at")}
        return 200, facts | ({"pull_request": {}} if "head" in item else {"user": item["user"]})

    @route("GET", "/issues/{issue_number}/events")
    def list_events(self, number, **_):
        return 200, list(self.events.get(int(number), []))

    @route("GET", "/issues/{issue_number}/comments")
    def list_comments(self, number, **_):
        return 200, list(self.talk.get(int(number), []))

    @route("POST", "/issues/{issue_number}/comments")
    def create_comment(self, number, body):
        return 201, self.comment(int(number), "bot", body)

    @route("GET", "/collaborators/{username}/permission")
    def get_rights(self, account):
        if self.rights is None:
            return 403, {"message": "Resource not accessible by personal access token"}
        return 200, {"permission": self.rights.get(account, "read")}

    # What people do.

    def await_first_push(self):
        pass

    def grant(self, account, right):
        self.rights[account] = right

    def hide_rights(self):
        self.rights = None

    def pulls(self):
        return [{**pull, "branch": pull["head"]["ref"], "onto": pull["base"]["ref"]} for pull in self.current_pulls()]

    def merge(self, number, style="merge", delete=False):
        self.current_pulls()
        pull = self.items[number]
        branch, base = pull["head"]["ref"], pull["base"]["ref"]
        assert not pull["draft"], "a draft cannot be merged"
        steps = {
            "merge": [["merge", "--no-ff", "-m", "Merge", f"origin/{branch}"]],
            "squash": [["merge", "--squash", f"origin/{branch}"], ["commit", "-m", f"{pull['title']}\n\n{pull['body']}"]],
            "rebase": [["rebase", "--force-rebase", base, f"origin/{branch}"]],
        }
        with tempfile.TemporaryDirectory() as clone:
            self.git("clone", "--branch", base, self.remote, clone)
            for step in [*steps[style], ["push", "origin", f"HEAD:{base}"]]:
                self.git(*step, folder=clone)
        pull |= {"state": "closed", "merged_at": now(), "merge_commit_sha": self.tips()[base]}
        if delete:
            self.git("branch", "-D", branch)
            for upper in self.current_pulls():
                if upper["state"] == "open" and upper["base"]["ref"] == branch:
                    upper["base"]["ref"] = base

    def close(self, number):
        self.items[number]["state"] = "closed"

    def set_status(self, commit, state, words):
        self.statuses.setdefault(commit, []).append({"id": next(IDS), "state": state, "context": "ci", "description": words})

    def end_job(self, commit, conclusion):
        run = {
            "id": next(IDS),
            "name": "unit",
            "status": "completed",
            "conclusion": conclusion,
            "app": {"slug": "github-actions"},
        }
        self.checks.setdefault(commit, []).append(run)

    def request_changes(self, number, by, words, path, on_line):
        review = {"id": next(IDS), "user": {"login": by}, "body": words, "state": "CHANGES_REQUESTED"}
        self.reviews.setdefault(number, []).append(review)
        self.on_lines[review["id"]] = [{"user": {"login": by}, "body": on_line, "path": path, "diff_hunk": "@@ -0,0 +1 @@\n+1"}]

    def comment(self, number, by, words):
        self.talk.setdefault(number, []).append({"id": next(IDS), "user": {"login": by}, "body": words})
        return self.talk[number][-1]

    def comments(self, number):
        return [each["body"] for each in self.talk.get(number, []) if each["user"]["login"] == "bot"]

    def open_issue(self, title, words):
        return self.add(title=title, body=words, user={"login": "stranger"}, labels=[])["number"]

    def note_event(self, number, by, event, **more):
        facts = {"id": next(IDS), "event": event, "actor": {"login": by}, "created_at": now(), **more}
        self.events.setdefault(number, []).append(facts)

    def label(self, number, by="owner"):
        self.items[number]["labels"] = [{"name": "for agents"}]
        self.note_event(number, by, "labeled", label={"name": "for agents"})

    def edit_issue(self, number, **fields):
        self.items[number] |= fields
        if "body" in fields:
            self.edits[number] = now()
        if "title" in fields:
            self.note_event(number, "stranger", "renamed", rename={})
