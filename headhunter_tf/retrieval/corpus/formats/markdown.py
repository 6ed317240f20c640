"""Converts Markdown to blocks, by rendering it as HTML with the same line numbers."""

import html
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from headhunter_tf.data.text import read_blocks
from headhunter_tf.retrieval.corpus.blocks import TITLE_LEVEL, Block, Kind
from headhunter_tf.retrieval.corpus.formats.html import parse_html

_FRONT_MATTER = re.compile(
    r"\A(?:---[ \t]*\n[\w-]+:.*?\n---|\+\+\+[ \t]*\n.*?\n\+\+\+)[ \t]*$", re.DOTALL | re.MULTILINE
)
_FRONT_MATTER_TITLE = re.compile(r"^title *[:=] *[\"']?(\w.*?)[\"']? *$", re.MULTILINE)
# Any other tag in a sentence is text, as in `List<String>`.
_INLINE_TAG = re.compile(
    r"<!--|</?(a|abbr|b|big|br|center|cite|code|del|div|em|font|i|img|ins|kbd|li|mark|ol|p|s|small|span|strike|strong"
    r"|sub|sup|u|ul|var|wbr)[\s/>]|</?BR"
)
# The first line of an MkDocs admonition or tab, whose body is indented.
_ADMONITION = re.compile(r'( *)(?:(?:!!!|\?\?\?\+?) +([\w-]+)[\w -]*|=== +)(?:"(.*)")? *')
_CONTAINER_FENCE = re.compile(r" *:{3,} *\{?[\w-]*\}? *")
_MYST_ADMONITION = re.compile(
    r"\{(admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning)\}"
)
_EXTENSION_MARKUP = re.compile(r"\[\^[^\]\s]+\]:?|^\[!\w+\][-+]?|\{% *(end)?(hint|tabs?)\b[^%]*%\}|\{#[\w-]+\}$")
_FOOTNOTE_DEFINITION = re.compile(r"^\[\^[^\]\s]+\]: *", re.MULTILINE)


def read_markdown(path: str) -> Iterator[Block]:
    markdown = "".join(read_blocks(path)).replace("\xa0", " ")  # CommonMark requires an ASCII space after "#"
    if front_matter := _FRONT_MATTER.match(markdown):
        if title := _FRONT_MATTER_TITLE.search(front_matter[0]):
            yield Block(Kind.HEADING, title[1], 1 + markdown.count("\n", 0, title.start()), level=TITLE_LEVEL)
        markdown = "\n" * front_matter[0].count("\n") + markdown[front_matter.end() :]
    markdown = "\n".join(_unwrap_admonitions(_FOOTNOTE_DEFINITION.sub("", markdown).split("\n")))
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    fragments, line_index = [], 0
    for token in parser.parse(markdown):
        for child in token.children or ():
            _rewrite_inline_token(child)
        fragment = parser.renderer.render([token], parser.options, {}).rstrip("\n")
        if token.type == "fence" and _MYST_ADMONITION.match(token.info):
            fragment = parser.render(token.content).rstrip("\n")
        if token.map:
            fragment = "\n" * (token.map[0] + (token.type == "fence") - line_index) + fragment
        fragments.append(fragment or " ")
        line_index += fragment.count("\n")
    yield from parse_html("".join(fragments).encode())


def _rewrite_inline_token(token: Token) -> None:
    if token.type == "html_inline" and not _INLINE_TAG.match(token.content):
        token.content = html.escape(token.content)
    elif token.type == "text":
        token.content = _EXTENSION_MARKUP.sub("", token.content)


def _unwrap_admonitions(lines: list[str]) -> Iterator[str]:
    """Replaces the first line of each admonition with its title, and dedents its body, which would parse as code."""
    indents: list[int] = []
    for line in lines:
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        while indents and line.strip() and indent <= indents[-1]:
            indents.pop()
        if indents:
            line = " " * max(indent - 4 * len(indents), 0) + line.lstrip()
        if match := _ADMONITION.fullmatch(line):
            indents.append(indent)
            line = f"{match[1]}{match[3]}:" if match[3] else ""
        elif match := _CONTAINER_FENCE.match(line):
            line = line[match.end() :]
        yield line
