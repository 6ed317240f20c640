"""One module per model family. `registry` finds it by the checkpoint's `model_type`."""
