import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize("task", ["multiple_choice", "extractive_qa"])
def test_formatter_import_loads_neither_tensorflow_nor_rich(task):
    code = f"import sys, headhunter_tf.tasks.{task}.formatting; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"tensorflow", "rich"}.intersection(modules)
