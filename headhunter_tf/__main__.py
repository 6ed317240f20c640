from headhunter_tf.cli.main import run_program

raise SystemExit(run_program())
