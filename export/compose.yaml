# TF Serving with an exported model, and Elasticsearch to retrieve from:
#
#   headhunter export --model=runs/mine --export_dir=serving/headhunter
#   docker compose -f export/compose.yaml up
#
# HEADHUNTER_EXPORT_DIR names another export: an absolute path, or one relative to this directory.
# For the default model, HEADHUNTER_MODELS_CONFIG=default-models.config also serves the reader of open questions.
# Neither service has authentication, so their ports are bound to loopback.
name: headhunter

services:
  serving:
    image: tensorflow/serving:2.20.0
    command:
      - --model_config_file=/config/models.config
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
      - --rest_api_timeout_in_ms=60000
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - type: bind
        source: ${HEADHUNTER_EXPORT_DIR:-../serving/headhunter}
        target: /models/headhunter
        read_only: true
        bind:
          # Otherwise Docker creates a missing directory as root, and the export cannot be written into it.
          create_host_path: false
      - ./${HEADHUNTER_MODELS_CONFIG-models.config}:/config/models.config:ro
      - ./batching.config:/config/batching.config:ro

  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.1.0
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - "127.0.0.1:9200:9200"
    volumes:
      - indexes:/usr/share/elasticsearch/data
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      retries: 30

  # `headhunter serve` in front of both, for the default model. It starts only with `--profile gateway`, and needs
  # HEADHUNTER_API_KEY. HEADHUNTER_CORPUS_DIR names the documents. See docs/server.md.
  gateway:
    profiles: [gateway]
    build:
      context: ..
      dockerfile_inline: |
        FROM python:3.11-slim
        WORKDIR /source
        COPY pyproject.toml constraints.txt README.md LICENSE ./
        COPY flags flags
        COPY headhunter_tf headhunter_tf
        RUN pip install --no-cache-dir -c constraints.txt . && useradd --create-home headhunter
        USER headhunter
        WORKDIR /home/headhunter
        ENTRYPOINT ["headhunter"]
    command:
      - serve
      - --host=0.0.0.0
      - --corpus=/corpus
      - --server=serving:8500
      - --elasticsearch=http://elasticsearch:9200
    environment:
      - HEADHUNTER_API_KEY
    ports:
      - "127.0.0.1:8080:8080"
    volumes:
      - ${HEADHUNTER_CORPUS_DIR:-../headhunter_tf/data/sample/documents}:/corpus:ro
    depends_on:
      serving:
        condition: service_started
      elasticsearch:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
      start_period: 5m
    stop_grace_period: 90s

volumes:
  indexes:
