"""Installs made-up packages from a channel on the loopback interface."""

import functools
import hashlib
import http.server
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import threading
import unittest
from pathlib import Path

import lock
from lock import Package

LOCKED = lock.read(Path("third_party/packages.lock"))


class Quiet(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path.startswith("/index") and self.headers["Authorization"] != "Basic bWU6YSBi":
            self.send_error(403)
        else:
            super().do_GET()

    def log_message(self, *_: object) -> None:
        pass


class InstallTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        handler = functools.partial(Quiet, directory=str(self.folder))
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)

        # There is no network, so the installer is the one that ./bazelw installed.
        self.cache = self.folder / "cache"
        (self.cache / "packages").mkdir(parents=True)
        for installer in Path(os.environ["TESSERA_LOADER"]).parent.glob("installer-*"):
            (self.cache / "packages" / installer.name).symlink_to(installer)

    def publish(self, text: str) -> Package:
        index = {"name": "tool", "version": "1", "build": "0", "build_number": 0}
        paths = {"paths_version": 1, "paths": [{"_path": "text", "path_type": "hardlink"}]}
        files = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(paths)}
        path = self.folder / "channel/noarch/tool-1-0.tar.bz2"
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path, "w:bz2") as archive:
            for name, content in (files | {"text": text}).items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content.encode()))
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        return Package("tools", "tool", "1", "0", "noarch", "tar.bz2", digest)

    def start(self, package: Package) -> subprocess.Popen[str]:
        path = self.folder / f"{package.sha256}.lock"
        if not path.exists():
            lock.write(path, [package, *(p for p in LOCKED if p.environment == "installer")])
        settings = {
            "TESSERA_TOOLS_DIR": str(self.cache),
            "SSL_CERT_FILE": f"{sys.prefix}/ssl/cacert.pem",  # rattler needs some, even unused.
            "TESSERA_CONDA_MIRROR": f"http://127.0.0.1:{self.server.server_port}/channel",
        }
        settings["PIP_INDEX_URL"] = f"http://me:a%20b@127.0.0.1:{self.server.server_port}/index"
        command = [sys.executable, "-B", "bazel/packages/install.py", "--lock", str(path), "tools"]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, env=os.environ | settings, stdout=pipe, stderr=pipe, text=True
        )

    def installed(self, process: subprocess.Popen[str]) -> Path:
        output, errors = process.communicate()
        self.assertEqual(process.returncode, 0, errors)
        return Path(output.strip(), "text")

    def refused(self, process: subprocess.Popen[str], cause: str) -> None:
        errors = process.communicate()[1]
        self.assertEqual(process.returncode, 2, errors)
        self.assertRegex(errors, cause)
        self.assertNotIn("Traceback", errors)

    def test_installs_once_for_many_callers_and_then_needs_no_network(self) -> None:
        package = self.publish("one")
        for process in [self.start(package) for _ in range(3)]:
            self.assertEqual(self.installed(process).read_text(), "one")
        (self.folder / "channel/noarch/tool-1-0.tar.bz2").unlink()
        self.assertEqual(self.installed(self.start(package)).read_text(), "one")

    def test_refuses_a_changed_package_and_keeps_nothing_of_it(self) -> None:
        package = self.publish("one")
        genuine = (self.folder / "channel/noarch/tool-1-0.tar.bz2").read_bytes()
        self.publish("two")
        self.refused(self.start(package), "(?is)tool.*(hash|sha)")
        self.refused(self.start(package), "(?is)tool.*(hash|sha)")
        (self.folder / "channel/noarch/tool-1-0.tar.bz2").write_bytes(genuine)
        self.assertEqual(self.installed(self.start(package)).read_text(), "one")

    def test_a_new_hash_is_checked_though_the_package_was_installed(self) -> None:
        package = self.publish("one")
        self.installed(self.start(package))
        self.refused(self.start(package._replace(sha256="0" * 64)), "(?is)tool.*(hash|sha)")

    def test_repairs_an_interrupted_installation(self) -> None:
        package = self.publish("one")
        file = self.installed(self.start(package))
        file.unlink()
        file.with_name(".complete").unlink()
        self.assertEqual(self.installed(self.start(package)).read_text(), "one")

    def test_takes_sources_from_the_index_that_pip_uses(self) -> None:
        (self.folder / "tool-1").mkdir()
        (self.folder / "tool-1/text").write_text("source")
        (self.folder / "index/tool").mkdir(parents=True)
        path = self.folder / "index/tool/tool-1.tar.gz"
        with tarfile.open(path, "w:gz") as archive:
            archive.add(self.folder / "tool-1", "tool-1")
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        package = Package("tools", "tool", "1", "source", "pypi", "tar.gz", digest)
        prefix = self.installed(self.start(package)).parent
        self.assertEqual((prefix / "tool/text").read_text(), "source")
        self.refused(self.start(package._replace(sha256="0" * 64)), f"SHA-256 {digest}")

    def test_names_what_is_wrong(self) -> None:
        package = self.publish("one")
        self.refused(self.start(package._replace(version="2")), "tool-2-0")
        self.refused(self.start(package._replace(sha256="abc")), r"lock:\d: expected")
        self.cache = self.folder / "my cache"
        self.refused(self.start(package), "no space")

    def test_the_lock_file_names_no_host(self) -> None:
        for package in LOCKED:
            self.assertIn(package.origin, ["linux-64", "noarch", "pypi"])
            self.assertIsNone(re.search("[:/]", " ".join(package)), package)


if __name__ == "__main__":
    unittest.main()
