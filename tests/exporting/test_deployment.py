"""The files in export/ agree with TF Serving's formats, with each other and with the client."""

import json
from importlib import metadata

import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config import model_server_config_pb2

from headhunter_tf.cli import serve
from headhunter_tf.cli.flags import parse_flags
from headhunter_tf.config.http_server import API_KEY_VARIABLE
from headhunter_tf.inference.client.remote import MAX_REQUEST_QUESTIONS
from headhunter_tf.tasks.multiple_choice import signature
from headhunter_tf.tasks.registry import EXTRACTIVE_QA
from tests.support import MILK, ROOT

EXPORT_DIRECTORY = ROOT / "export"
SERVICES = yaml.safe_load((EXPORT_DIRECTORY / "compose.yaml").read_text())["services"]


def create_batching_parameters():
    """Returns an empty BatchingParameters, without the padding fields.

    tensorflow-serving-api does not ship the message. These fields are as TF Serving declares them in
    servables/tensorflow/session_bundle_config.proto.
    """
    file = descriptor_pb2.FileDescriptorProto(name="batching.proto", dependency=[wrappers_pb2.DESCRIPTOR.name])
    message = file.message_type.add(name="BatchingParameters")
    names = ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads")
    for number, name in enumerate(names, 1):
        message.field.add(name=name, number=number, type_name=".google.protobuf.Int64Value")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(message.name))()


def test_model_config_base_path_is_mounted_by_compose():
    text = (EXPORT_DIRECTORY / "models.config").read_text()
    (model,) = text_format.Parse(text, model_server_config_pb2.ModelServerConfig()).model_config_list.config
    assert (model.name, model.model_platform) == ("headhunter", "tensorflow")
    mount = SERVICES["serving"]["volumes"][0]
    assert (mount["target"], mount["read_only"]) == (model.base_path, True)
    assert mount["source"] == "${HEADHUNTER_EXPORT_DIR:-../serving/headhunter}"


def test_default_model_config_adds_the_reader_under_its_exported_path():
    text = (EXPORT_DIRECTORY / "default-models.config").read_text()
    first, reader = text_format.Parse(text, model_server_config_pb2.ModelServerConfig()).model_config_list.config
    assert (first.name, first.base_path) == ("headhunter", SERVICES["serving"]["volumes"][0]["target"])
    kind = EXTRACTIVE_QA.kind
    assert (reader.name, reader.base_path) == (f"{first.name}-{kind}", f"{first.base_path}/{kind}")


def test_batching_config_fits_largest_client_request_without_padding():
    config = text_format.Parse((EXPORT_DIRECTORY / "batching.config").read_text(), create_batching_parameters())
    assert config.max_batch_size.value == MAX_REQUEST_QUESTIONS


def test_server_command_references_both_mounted_configs():
    flags = dict(flag.split("=") for flag in SERVICES["serving"]["command"])
    mounted = {volume.split(":")[1]: volume.split(":")[0] for volume in SERVICES["serving"]["volumes"][1:]}
    assert mounted[flags["--model_config_file"]] == "./${HEADHUNTER_MODELS_CONFIG-models.config}"
    assert mounted[flags["--batching_parameters_file"]] == "./batching.config"
    assert flags["--enable_batching"] == "true"


def test_every_port_is_bound_to_loopback():
    ports = [port for service in SERVICES.values() for port in service["ports"]]
    assert ports == [f"127.0.0.1:{port}:{port}" for port in (8500, 8501, 9200, 8080)]


def test_image_versions_match_installed_clients():
    serving, elasticsearch = (SERVICES[name]["image"].split(":")[1].split(".") for name in ("serving", "elasticsearch"))
    assert serving[:2] == metadata.version("tensorflow-serving-api").split(".")[:2]
    assert elasticsearch[0] == metadata.version("elasticsearch").split(".")[0]


def test_example_request_has_signature_inputs_and_facts_for_each_option():
    (row,) = json.loads((EXPORT_DIRECTORY / "request.json").read_text())["instances"]
    assert tuple(row) == tuple(signature.encode_inputs([MILK]))
    options, facts = (row[name].split(signature.OPTION_SEPARATOR) for name in ("options", "facts"))
    assert options == ["oven", "fridge", "drawer"]
    assert all(option in line for option, line in zip(options, facts, strict=True))


def test_gateway_command_is_valid_and_names_the_other_services():
    gateway = SERVICES["gateway"]
    settings, positionals = parse_flags(serve.Flags, gateway["command"])
    assert (positionals, gateway["environment"]) == (["serve"], [API_KEY_VARIABLE])
    assert (settings.server, settings.elasticsearch) == ("serving:8500", "http://elasticsearch:9200")
    assert gateway["ports"][0].endswith(f":{settings.port}")
    assert gateway["volumes"][0].endswith(f":{settings.corpus[0]}:ro")
    for line in gateway["build"]["dockerfile_inline"].splitlines():
        if line.startswith("COPY"):
            assert all((ROOT / name).exists() for name in line.split()[1:-1])
