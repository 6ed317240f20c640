"""The name, default, range and help text of every setting. Settings do no I/O and import no other package."""
