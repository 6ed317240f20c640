"""The absl entry point: the same as `headhunter train`."""

import sys

from headhunter_tf.cli.main import run_program

if __name__ == "__main__":
    raise SystemExit(run_program(["train", *sys.argv[1:]]))
