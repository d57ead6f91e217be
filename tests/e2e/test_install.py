"""What `cmake --install` lays out from the folder that $TPA was built in."""
import gzip
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from support import EXAMPLE, ROOT, TPA, TestCase, output

BUILD = Path(TPA).parent
COMPLETE_IN_BASH = """
source "$1"; shift
COMP_WORDS=(tpa "$@"); COMP_CWORD=$#; COMP_LINE="tpa $*"; COMP_POINT=${#COMP_LINE}
$(complete -p tpa | sed -E 's/.*-F ([^ ]+).*/\\1/') tpa "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
COMMANDS = "analyze", "diff", "augment", "project", "check", "merge", "datasheet", "categories", "tables"


@unittest.skipUnless((BUILD / "cmake_install.cmake").exists(), "$TPA is not in a build folder")
class Install(TestCase):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "usr"
        self.call("cmake", "--install", BUILD, "--prefix", self.prefix)

    def call(self, *command):
        environment = {name: value for name, value in os.environ.items() if name != "DESTDIR"}
        return subprocess.run(command, cwd=self.folder, env=environment, check=True, capture_output=True,
                              text=True).stdout

    def options_of(self, command):
        return set(re.findall(r"^ +(?:-\w, )?(--[a-z][a-z-]+)", output(command, "--help"), re.MULTILINE))

    def test_the_binary_needs_nothing_from_the_checkout(self):
        shutil.copy(EXAMPLE, self.folder)
        self.call(self.prefix / "bin/tpa", "analyze", EXAMPLE.name, "-o", "report.html", "-o", "report.json")
        self.assertIn("<html", (self.folder / "report.html").read_text())
        self.assertEqual(self.analyze(self.folder / "report.json").summary, self.analyze(EXAMPLE).summary)

    def test_the_licence(self):
        installed = self.prefix / "share/doc/tpa/copyright"
        self.assertEqual(installed.read_text(), (ROOT / "LICENSE").read_text())

    def test_the_manual_has_every_command_and_option(self):
        manual = gzip.decompress((self.prefix / "share/man/man1/tpa.1.gz").read_bytes()).decode()
        self.assertRegex(manual, r"(?m)^\.TH ")
        self.assertIn("--table", self.options_of("analyze"))
        for command in COMMANDS:
            for word in command, *self.options_of(command):
                self.assertIn(word, manual.replace("\\-", "-"))

    def test_bash_completes_commands_and_options(self):
        def complete(*words):
            script = self.prefix / "share/bash-completion/completions/tpa"
            return set(self.call("bash", "-c", COMPLETE_IN_BASH, "bash", script, *words).split())

        self.assertEqual(complete("an"), {"analyze"})
        for command in COMMANDS:
            self.assertEqual(self.options_of(command) - complete(command, "--"), set())

    def test_the_zsh_completion(self):
        script = self.prefix / "share/zsh/site-functions/_tpa"
        self.assertTrue(script.read_text().startswith("#compdef tpa"))
        if shutil.which("zsh"):
            self.call("zsh", "-n", script)
