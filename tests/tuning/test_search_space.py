import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.tuning.search_space import Dimension, parse_search_space


def test_choices_and_ranges_are_parsed():
    assert parse_search_space(["cs_len=3,5", "learning_rate=1e-05..0.0003"]) == [
        Dimension("cs_len", [3, 5], is_range=False),
        Dimension("learning_rate", [1e-5, 3e-4], is_range=True),
    ]


@pytest.mark.parametrize(
    ("specification", "message"),
    [("learning_rat=1,2", "Did you mean learning_rate"), ("cs_len=1,500", "from 0 to"), ("warmup=1..0", "lower first")],
)
def test_invalid_specification_is_rejected(specification, message):
    with pytest.raises(HeadhunterError, match=message):
        parse_search_space([specification])
