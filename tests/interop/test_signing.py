import json
from pathlib import Path

from harness import BOTH_WAYS, OURS, THEIRS, Workspace

CODEX = ("--project=demo", "--agent=codex")


class Signing(Workspace):
    def bootstrap(self):
        self.call(OURS, "trust", "bootstrap", "--project=demo", "--mode=enforce")

    def test_oacp_cli_works_in_a_workspace_that_we_bootstrapped(self):
        self.bootstrap()
        self.call(OURS, "config", "set", "autonomy.default_mode", "auto_review", *CODEX)
        self.call(THEIRS, "doctor", "--project=demo")
        for writer, reader in BOTH_WAYS:
            self.send(writer, body="naïve\ntext")
            self.assertEqual({row["auth"] for row in self.inbox(reader)}, {"verified"})

    def test_both_sign_a_policy_with_the_same_bytes(self):
        self.bootstrap()
        self.call(THEIRS, "trust", "keygen", "--agent=codex")
        keys = sorted(self.home.glob("keys/*/codex/*/*.pub.json"))
        # The keys' ages decide the order of their signatures, and their names only where the ages are equal.
        for days in ((1, 2), (2, 1), (1, 1)):
            for stub, day in zip(keys, days, strict=True):
                for path in (stub, stub.with_name(stub.name.replace(".pub.json", ".json"))):
                    path.write_text(json.dumps(json.loads(path.read_text()) | {"created_at_utc": f"2026-01-0{day}T00:00:00Z"}))
            signed = []
            for tool in (OURS, THEIRS):
                self.call(tool, "trust", "sign-policy", *CODEX)
                signed.append([(self.agents / "codex" / name).read_bytes() for name in ("config.yaml", "trust/allowed_signers.yaml")])
            self.assertEqual(*signed, days)

    def test_each_imports_and_revokes_the_keys_of_the_other(self):
        self.bootstrap()
        for index, (maker, importer) in enumerate(BOTH_WAYS):
            key = self.json(maker, "trust", "keygen", f"--agent=guest{index}")
            self.call(importer, "trust", "import", key["public_stub_path"], *CODEX)
            path = self.send(importer, "--sign", sender=f"guest{index}")["inbox_path"]
            verify = ("verify", path, "--project=demo", "--receiver=codex")
            self.assertEqual(self.json(maker, *verify)["kid"], key["kid"])
            self.call(OURS, "trust", "revoke", key["kid"], *CODEX)
            self.assertEqual(self.json(THEIRS, *verify, status=3)["status"], "revoked")

    def test_both_give_the_same_verdict_on_damaged_messages(self):
        self.bootstrap()
        good = Path(self.send(OURS)["inbox_path"]).read_bytes()
        payload, trailer = good[:good.rindex(b"auth:")], good[good.rindex(b"auth:"):]
        damaged = [good, payload, trailer, b"", good + b"x: 1\n", good + b"\n", good + b" \n", good + b"# c\n", good + trailer,
                   good[:-1], good.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + good, payload + b" " + trailer,
                   payload + trailer.replace(b'"', b"'"), payload + b"auth:\n", payload + b'auth: ""\n']
        damaged += [good[:at] + b"B" + good[at + 1:] for at in range(0, len(good), 3)]
        paths = [self.root / f"{index}.yaml" for index in range(len(damaged))]
        for path, content in zip(paths, damaged):
            path.write_bytes(content)
        ours, theirs = (self.call(tool, "verify", "--batch", "--project=demo", "--receiver=codex", stdin="\n".join(map(str, paths)))
                        for tool in (OURS, THEIRS))
        self.assertEqual(len(ours.splitlines()), len(damaged))
        for content, *lines in zip(damaged, ours.splitlines(), theirs.splitlines()):
            self.assertEqual(*[{key: json.loads(line)[key] for key in ("status", "kid", "payload_sha256")} for line in lines], content)
