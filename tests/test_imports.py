"""Side effects on the process, which are observable only in a new one."""

import platform
import subprocess
import sys

import pytest

from tests.support import CONVERGENCE_FLAGS, ROOT, create_train_flags


def run_script(script):
    process = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr


def test_package_import_loads_no_tensorflow_and_defines_no_flags():
    run_script("""
import sys, headhunter_tf
assert "absl.flags" not in sys.modules and "numpy" not in sys.modules
headhunter_tf.Headhunter
assert "tensorflow" not in sys.modules
from absl import flags
assert "cs_len" not in flags.FLAGS
""")


def test_tests_of_tensorflow_free_packages_are_collected_without_tensorflow():
    run_script("""
import sys, pytest
directories = ["tests/data", "tests/retrieval", "tests/reports", "tests/config"]
assert pytest.main(["--collect-only", "-qq", "-p", "no:cacheprovider", *directories]) == 0
assert "tensorflow" not in sys.modules
""")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="mallopt is specific to glibc")
def test_only_command_line_calls_mallopt(dataset_directory, trained_run_copy, tmp_path):
    flags = create_train_flags(dataset_directory, tmp_path, save_model_name="copy", **CONVERGENCE_FLAGS)
    run_script(f"""
import sys
symbols = []
sys.addaudithook(lambda event, arguments: event == "ctypes.dlsym" and symbols.append(arguments[1]))

import headhunter_tf
run_directory = headhunter_tf.train(**{flags!r})["model"]
headhunter_tf.load(run_directory).ask("Which one is red?", ["bakit", "dogup"])
assert "tensorflow" in sys.modules and "mallopt" not in symbols

from headhunter_tf.cli.main import run_program
assert run_program(["--help"]) == 0 and "mallopt" in symbols
""")
