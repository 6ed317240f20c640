import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.config.answering import AnswerSettings


@pytest.mark.parametrize(("name", "value"), [("server_timeout", 5), ("server_model_name", "other")])
def test_server_setting_requires_server(name, value):
    assert getattr(AnswerSettings(model="run", server="127.0.0.1:8500", **{name: value}), name) == value
    with pytest.raises(HeadhunterError, match=f"--{name} needs --server"):
        AnswerSettings(model="run", **{name: value})
