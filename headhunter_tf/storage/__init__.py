"""Run directories, manifests, migrations, locks, and local and remote paths. No TensorFlow."""
