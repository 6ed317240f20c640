import numpy as np
import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.tasks.extractive_qa.glove import read_glove


def test_glove_skips_size_header_and_duplicates_up_to_limit(tmp_path):
    (tmp_path / "v.txt").write_text("4 2\nthe 1 2\nthe 0 0\n. . . 3 4 \nrare 5 6\n")
    glove = read_glove(str(tmp_path / "v.txt"), limit=2)
    assert glove.words == ["the", ". . ."]
    np.testing.assert_array_equal(glove.vectors, [[1, 2], [3, 4]])


@pytest.mark.parametrize("content", ["a 1 2\nb 1\n", "a 1 2\nb 1 x\n", "a 1 2\nb 1 nan\n", "\nwords\n"])
def test_invalid_vector_reports_line(tmp_path, content):
    (tmp_path / "v.txt").write_text(content)
    with pytest.raises(HeadhunterError, match=r"v\.txt:2: "):
        read_glove(str(tmp_path / "v.txt"))
