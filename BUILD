load("@pypi//:requirements.bzl", "requirement")
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

# The names in pyproject.toml. Their versions come from constraints.txt.
DEPENDENCIES = [
    "absl-py",
    "elasticsearch",
    "elastic-transport",
    "faiss-cpu",
    "filelock",
    "fsspec",
    "grpcio",
    "huggingface-hub",
    "keras-tuner",
    "lxml",
    "mammoth",
    "markdown-it-py",
    "matplotlib",
    "ml-dtypes",
    "msgspec",
    "numpy",
    "openpyxl",
    "pdfminer-six",
    "platformdirs",
    "prometheus-client",
    "protobuf",
    "pyarrow",
    "pyspellchecker",
    "python-pptx",
    "regex",
    "requests",
    "rich",
    "safetensors",
    "scipy",
    "sentencepiece",
    "sentencex",
    "starlette",
    "tantivy",
    "tensorflow",
    "tensorflow-serving-api",
    "tensorflow-text",
    "tf-keras",
    "tf-models-official",
    "tqdm",
    "transformers",
    "urllib3",
    "uvicorn",
]

TEST_DEPENDENCIES = [
    "hypothesis",
    "jsonschema",
    "playwright",
    "pytest",
    "pytest-xdist",
    "pyyaml",
    "spacy",
    "trustme",
]

CACHES = ["**/__pycache__/**"]

TESTS = glob(["tests/**/test_*.py"])

py_library(
    name = "headhunter",
    srcs = glob(["headhunter_tf/**/*.py"]),
    data = glob(
        [
            "flags/**",
            "headhunter_tf/**",
        ],
        exclude = CACHES + ["**/*.py"],
    ),
    imports = ["."],
    visibility = ["//visibility:public"],
    deps = [requirement(name) for name in DEPENDENCIES],
)

py_binary(
    name = "train_main",
    srcs = ["train_main.py"],
    visibility = ["//visibility:public"],
    deps = [":headhunter"],
)

# Fixtures, and the files outside the package that tests read or run.
py_library(
    name = "test_support",
    testonly = True,
    srcs = ["train_main.py"] + glob(
        [
            "benchmarks/**/*.py",
            "tests/**/*.py",
        ],
        exclude = TESTS,
    ),
    data = [
        "BUILD",
        "README.md",
        "constraints.txt",
        "pyproject.toml",
    ] + glob(
        [
            "docs/**",
            "export/**",
            "tests/**",
        ],
        exclude = CACHES + ["**/*.py"],
    ),
    deps = [":headhunter"] + [requirement(name) for name in TEST_DEPENDENCIES],
)

# One target a file, such as //:tests/reports/test_metrics.
[
    py_test(
        name = path[:-len(".py")],
        size = "large",
        srcs = [path],
        args = [
            "-p",
            "no:cacheprovider",
            path,
        ],
        legacy_create_init = False,
        main_module = "pytest",
        deps = [":test_support"],
    )
    for path in TESTS
]
