"""Answer questions over HTTP, and in a web page.

headhunter serve --corpus=docs [--model=runs/mine] [--port=8080]
"""

from headhunter_tf.config.http_server import ServeSettings

Flags = ServeSettings


def run(flags: Flags) -> None:
    from headhunter_tf.server.process import run_server

    run_server(flags)
