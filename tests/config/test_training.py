import pytest

from headhunter_tf import HeadhunterError
from headhunter_tf.config.training import TrainSettings


@pytest.mark.parametrize("files", [{"train_file": "train.csv", "dev_file": "dev.csv"}, {}])
def test_dev_share_requires_train_file_without_dev_file(files):
    assert TrainSettings(train_file="train.csv", dev_share=0.2).dev_share == 0.2
    with pytest.raises(HeadhunterError, match="--dev_share needs --train_file without --dev_file"):
        TrainSettings(**files, dev_share=0.2)


def test_fp16_conflicts_with_explicit_precision():
    with pytest.raises(HeadhunterError, match="--fp16 contradicts --precision=float32"):
        TrainSettings(fp16=True, precision="float32")
