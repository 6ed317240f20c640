"""Measures the CPU time and peak memory of indexing generated PDFs of several lengths."""

import argparse
import json
import random
import resource
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from benchmarks.usage import run_command

_PAGE_SIZE = b"595 842"


class Text(NamedTuple):
    text: str
    left: float
    baseline: float
    font_size: float = 12
    is_bold: bool = False


def write_pdf(stream: IO[bytes], pages: Iterable[Iterable[Text]]) -> None:
    """Writes A4 pages in Helvetica. Objects 1 and 2 are the catalog and the page tree."""
    offsets: dict[int, int] = {}

    def write_object(number: int, content: bytes) -> None:
        offsets[number] = stream.tell()
        stream.write(b"%d 0 obj\n%s\nendobj\n" % (number, content))

    stream.write(b"%PDF-1.4\n")
    write_object(1, b"<</Type/Catalog/Pages 2 0 R>>")
    for number, name in ((3, b"Helvetica"), (4, b"Helvetica-Bold")):
        write_object(number, b"<</Type/Font/Subtype/Type1/BaseFont/%s/Encoding/WinAnsiEncoding>>" % name)
    references = []
    for index, page in enumerate(pages):
        number, content = 5 + 2 * index, b"\n".join(map(_draw_text, page))
        write_object(number, b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (number + 1))
        write_object(number + 1, b"<</Length %d>>\nstream\n%s\nendstream" % (len(content), content))
        references.append(b"%d 0 R" % number)
    attributes = b"/MediaBox[0 0 %s]/Resources<</Font<</F0 3 0 R/F1 4 0 R>>>>" % _PAGE_SIZE
    write_object(2, b"<</Type/Pages/Count %d/Kids[%s]%s>>" % (len(references), b" ".join(references), attributes))
    table_offset, size = stream.tell(), len(offsets) + 1
    stream.write(b"xref\n0 %d\n0000000000 65535 f \n" % size)
    stream.writelines(b"%010d 00000 n \n" % offsets[number] for number in sorted(offsets))
    stream.write(b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (size, table_offset))


def _draw_text(item: Text) -> bytes:
    hex_text = item.text.encode("cp1252").hex()
    return f"BT /F{item.is_bold:d} {item.font_size} Tf {item.left} {item.baseline} Td <{hex_text}> Tj ET".encode()


def generate_pages(page_count: int, words_per_page: int) -> Iterator[list[Text]]:
    """Each page has a running header, a page number, and sentences of ten random words."""
    generator = random.Random(0)
    vocabulary = ["".join(generator.choices("abcdefghiklmnoprstu", k=generator.randint(3, 7))) for _ in range(5_000)]
    for number in range(1, page_count + 1):
        sentences = (
            " ".join(generator.choices(vocabulary, k=10)).capitalize() + "." for _ in range(words_per_page // 10)
        )
        lines = textwrap.wrap(" ".join(sentences), 80)
        body = [Text(line, 72, 760 - 14 * index) for index, line in enumerate(lines)]
        yield [Text("Generated handbook", 72, 805), *body, Text(str(number), 300, 40)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--words_per_page", type=int, default=50)
    arguments = parser.parse_args()
    for page_count in arguments.pages:
        with tempfile.TemporaryDirectory() as directory:
            with open(f"{directory}/book.pdf", "wb") as stream:
                write_pdf(stream, generate_pages(page_count, arguments.words_per_page))
            start = resource.getrusage(resource.RUSAGE_CHILDREN)
            output_path = f"{directory}/output.json"
            usage = run_command("index", stdout=output_path, corpus=stream.name, cache_dir=f"{directory}/cache")
            end = resource.getrusage(resource.RUSAGE_CHILDREN)
            with open(output_path) as output:
                fact_count = json.load(output)["facts"]
        cpu_seconds = end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime
        measurements = {"cpu_seconds": round(cpu_seconds, 1), "peak_mib": round(usage.peak_gib * 1024)}
        print(json.dumps({"pages": page_count, "facts": fact_count, **measurements}), flush=True)


if __name__ == "__main__":
    main()
